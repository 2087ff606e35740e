//! No input or fault gives a wrong render, a leak or a dead sidecar.

mod confinement;
mod faults;
mod leaks;
mod limits;
