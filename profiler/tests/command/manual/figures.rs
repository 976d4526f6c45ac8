//! The figures in a page's prose.
//!
//! - Each calculation must hold. It has `+ − × ÷` with no brackets, and `=`, or `≈` for within 2%.
//! - A bold figure is a measurement, and must stand in the last output that the page showed.
//! - Any other must stand in one of the page's blocks, or be the result of an earlier calculation.

/// Stands before a bold word.
pub const BOLD: char = '\u{1}';

/// The figures that prose may use.
pub struct Known(Vec<f64>);

enum Word {
    Figure { value: f64, is_bold: bool },
    Sign(char),
}

impl Known {
    pub fn from_blocks<'a>(blocks: impl Iterator<Item = &'a str>) -> Self {
        Self(blocks.flat_map(figures_in).collect())
    }

    /// `output` is the last that the page showed.
    pub fn check(&mut self, prose: &str, output: &str) -> Result<(), String> {
        let measured = figures_in(output);
        let mut run = Vec::new();
        for text in prose.split_whitespace().chain(["."]) {
            let word = match (text.parse(), figure(text.trim_start_matches(['(', BOLD]))) {
                (Ok(sign @ ('+' | '−' | '×' | '÷' | '=' | '≈')), _) => Some(Word::Sign(sign)),
                (_, Some(value)) => Some(Word::Figure { value, is_bold: text.contains(BOLD) }),
                _ => None,
            };
            let is_last = word.is_none() || text.ends_with([',', '.', ':', ';', '?', ')']);
            run.extend(word);
            if is_last {
                let result = self.check_run(&std::mem::take(&mut run), &measured);
                result.map_err(|why| format!("{why}, in: {}", prose.replace(BOLD, "")))?;
            }
        }
        Ok(())
    }

    /// `run` is a calculation, or a figure by itself.
    fn check_run(&mut self, run: &[Word], measured: &[f64]) -> Result<(), String> {
        // The terms of the sum so far.
        let (mut terms, mut sign) = (Vec::<f64>::new(), '+');
        for word in run {
            let (value, is_bold) = match *word {
                Word::Sign(next) => {
                    sign = next;
                    continue;
                }
                Word::Figure { value, is_bold } => (value, is_bold),
            };
            if is_bold && !has(measured, value) {
                return Err(format!("{value} is not in the last output"));
            }
            if matches!(sign, '=' | '≈') {
                let sum: f64 = terms.drain(..).sum();
                let tolerance = if sign == '≈' { 0.02 } else { EXACT };
                if !is_near(sum, value, tolerance) {
                    return Err(format!("{sum} is not {value}"));
                }
                self.0.push(value);
            } else if !has(&self.0, value) {
                return Err(format!("{value} is in no block, and was not calculated"));
            }
            match (sign, terms.last_mut()) {
                ('×', Some(term)) => *term *= value,
                ('÷', Some(term)) => *term /= value,
                ('−', _) => terms.push(-value),
                _ => terms.push(value),
            }
        }
        Ok(())
    }
}

/// Allows for decimal fractions in binary.
const EXACT: f64 = 1e-12;

fn is_near(one: f64, other: f64, tolerance: f64) -> bool {
    (one - other).abs() <= tolerance * other.abs()
}

fn has(figures: &[f64], value: f64) -> bool {
    figures.iter().any(|&it| is_near(it, value, EXACT))
}

/// The figure with which `word` begins, as in `1,024`, `16.4k`, `35%` or `32-byte`.
fn figure(word: &str) -> Option<f64> {
    let end = word.find(|it: char| !it.is_ascii_digit() && !",.".contains(it));
    let (digits, unit) = word.split_at(end.unwrap_or(word.len()));
    let value: f64 = digits.trim_end_matches([',', '.']).replace(',', "").parse().ok()?;
    Some(if unit.starts_with('k') { value * 1000.0 } else { value })
}

/// Numbers within a word, such as those of `r3` and `loop.s:12`, are not figures.
fn figures_in(block: &str) -> Vec<f64> {
    block.split([' ', '\n', '(', '=']).filter_map(figure).collect()
}
