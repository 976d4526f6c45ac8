//! The rows of the table and their semantics, one family to a file.

mod address;
mod arithmetic;
mod branch;
mod cache;
mod condition;
mod float;
mod load_store;
mod logical;
mod multiple;
mod system;
mod vector_float;
mod vector_integer;
mod vector_lanes;
mod vector_load_store;
mod vector_multiply;
mod vector_permute;

pub(super) use condition::without_single_field_form;

use super::Row;
use super::table::Handler;
use crate::bus::Bus;
use float::{arithmetic as float_arithmetic, compare as float_compare, convert as float_convert};
use float::{load_store as float_load_store, moves as float_moves};

macro_rules! families {
    ($($family:ident)*) => {
        pub(super) const FAMILIES: &[&[Row]] = &[$($family::ROWS),*];

        pub(super) const fn handler<B: Bus>(family: usize, index: usize) -> Handler<B> {
            [$($family::handlers()),*][family][index]
        }
    };
}

families! {
    arithmetic logical branch condition load_store multiple cache system
    float_arithmetic float_compare float_convert float_load_store float_moves
    vector_load_store vector_integer vector_multiply vector_permute vector_float
}
