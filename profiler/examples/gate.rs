//! Profiles two versions of a loop, shows where the second spends its cycles, and gates on the change.
//!
//! `cargo run --example gate`

use porbeagle::{Event, Machine, Options, Profile, Program, Scope, Shape};

/// Scales a number 1,000 times with `instruction`.
fn profile(instruction: &str) -> Result<Profile, Box<dyn std::error::Error>> {
    let source = format!(
        "_start: li r4,8; li r0,1000; mtctr r0
         1:      bl scale; bdnz 1b
                 li r3,0; li r0,1; sc
         scale:  {instruction}; blr"
    );
    let program = Program::from_bytes("scale.s", source.into())?;
    Ok(Profile::run(&program, &Machine::built_in("g4")?, &Options::default())?)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (old, new) = (profile("srwi r3,r3,3")?, profile("divwu r3,r3,r4")?);
    println!("{:?} cycles in all", new.total(Event::Cycles, Scope::Whole));

    let mut options = new.view_options();
    options.shape = Shape::Tree;
    for row in new.view(&options)? {
        println!("{:>8} {:>8}  {}", row.total, row.own, row.name.unwrap_or_default());
    }

    for regression in old.diff(&new, &["scale:cycles=2%"])?.regressions() {
        println!("regression: {regression}");
    }
    Ok(())
}
