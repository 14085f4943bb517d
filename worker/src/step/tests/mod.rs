//! Tests of the loop's decisions, through the methods of `Steps`.

mod effects;
mod observe;
mod ralph;
mod verify;
