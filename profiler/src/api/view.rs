//! Views and exports from a program.

use super::{Error, LAYOUT, Profile, error, without_colour};
use crate::report::view as render;
use crate::view::{Graph, Group, Options, Shape, View};

/// One row of a view. Its counts are of the event that the view is by.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Row {
    /// The function, file or library. Absent for a row that stands for those that the limits hid.
    pub name: Option<String>,
    /// The source file and line, if they are known.
    pub source: Option<(String, u32)>,
    /// The instruction, or the start of the function.
    pub address: Option<u64>,
    /// The index of the row that this one is under.
    pub parent: Option<usize>,
    /// What its own instructions cost.
    pub own: u64,
    /// With all that it called. In a heavy view, the part of the top row that came this way.
    pub total: u64,
    /// Whether either was shared out between call paths, and not counted.
    pub is_estimate: bool,
    /// Known for functions, in flat and tree views by function.
    pub calls: Option<u64>,
}

/// A way to write a view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Export {
    /// For people.
    Text,
    /// For programs.
    Json,
    /// For spreadsheets.
    Csv,
    /// Stacks for flame graphs. It is always a tree.
    Folded,
    /// For KCachegrind. It holds every count, instruction and call of the view's selection.
    Callgrind,
}

impl Profile {
    /// The options for a flat view of every function, by cycles or else by instructions.
    pub fn view_options(&self) -> Options {
        let (selection, limits) = Default::default();
        let by = self.shown.time_event();
        Options {
            shape: Shape::Flat,
            by,
            group: Group::Function,
            inlines: false,
            selection,
            limits,
        }
    }

    /// The rows of a view, depth first, with the costliest first at each level.
    pub fn view(&self, options: &Options) -> Result<Vec<Row>, Error> {
        let (view, by) = (View::new(&self.shown, options.clone()).map_err(Error)?, options.by);
        let rows = view.rows.iter().map(|row| {
            let frame = view.frame(row);
            Row {
                name: frame.map(|it| it.name.full.clone()),
                source: frame
                    .and_then(|it| it.source.as_ref())
                    .map(|it| (it.file.to_string(), it.line)),
                address: frame.and_then(|it| it.address),
                parent: row.parent,
                own: row.own.counts[by],
                total: row.total.counts[by],
                is_estimate: row.own.is_estimate[by] || row.total.is_estimate[by],
                calls: row.calls,
            }
        });
        Ok(rows.collect())
    }

    /// A view as `porbeagle report --format` writes it.
    pub fn export(&self, options: &Options, format: Export) -> Result<String, Error> {
        let profile = &self.shown;
        let view = |shape| View::new(profile, Options { shape, ..options.clone() }).map_err(Error);
        Ok(match format {
            Export::Text => {
                without_colour(&render::text(profile, &view(options.shape)?, LAYOUT.width))
            }
            Export::Json => render::json(profile, &view(options.shape)?).map_err(error)?,
            Export::Csv => render::csv(profile, &view(options.shape)?).map_err(error)?,
            Export::Folded => render::folded(&view(Shape::Tree)?),
            Export::Callgrind => {
                render::callgrind(profile, &Graph::new(profile, &options.selection).map_err(Error)?)
            }
        })
    }
}
