//! The learned value function.
//!
//! `V(x, s) = fixed(x) + Σ cᵢ(s) termᵢ(x) + Σ cⱼ(s) softplus(wⱼ · inputs) + offset(s)`, where `s` is the time left.
//! With one layer of units the Laplacian costs no more than the value. Weights, products and the tape are dfdx's.

mod clock;
mod design;
mod jet;
mod layer;
mod lower;
mod rows;
mod seeding;
mod tape;
mod wiring;

pub use clock::Clock;
pub use design::{Design, Family, Term};
pub use jet::{Inputs, Jet, Network, Points};
pub use lower::Region;
pub use rows::{LANES, Row, ZERO, add_product, add_scaled, dot_rows, row};
pub use seeding::Samples;
pub use tape::{fused, tensor};
pub use wiring::Blueprint;
