//! Runs the scripts of a GitHub Actions workflow. Its jobs share one folder, in place of artefacts.

use yaml_rust2::{Yaml, YamlLoader};

use super::shell::Shell;

/// `text` is a whole workflow, or only some jobs.
pub fn run(shell: &Shell, text: &str) -> Result<String, String> {
    let workflow = &YamlLoader::load_from_str(text).map_err(|error| error.to_string())?[0];
    let jobs = workflow["jobs"].as_hash().or(workflow.as_hash()).ok_or("there are no jobs")?;
    let variables = workflow["env"].as_hash().into_iter().flatten();
    let exports = String::from_iter(variables.map(|(name, value)| {
        format!("export {}='{}'\n", name.as_str().unwrap(), value.as_str().unwrap())
    }));
    let mut printed = String::new();
    for job in jobs.values() {
        let once = vec![Yaml::Integer(1)];
        let steps = job["steps"].as_vec().ok_or("a job has no steps")?;
        for piece in job["strategy"]["matrix"]["piece"].as_vec().unwrap_or(&once) {
            let piece = piece.as_i64().unwrap().to_string();
            for script in steps.iter().filter_map(|step| step["run"].as_str()) {
                let script = script.replace("${{ matrix.piece }}", &piece);
                printed += &shell.run(&format!("{exports}{script}"))?;
            }
        }
    }
    Ok(printed)
}
