//! Proves or refutes the method's assumptions.

/// What a solver may rely on. An assumption that is undecided counts as holding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Regime {
    /// The long-run problem has a solution that keeps the process from escaping.
    pub ground_state: bool,
    /// The drift is a gradient, so the spectrum is real.
    pub symmetric: bool,
    /// The effective potential has no pole, and E no kink.
    pub smooth: bool,
    /// ⟨φ₀, exp(−βg)⟩ is finite, so the control tends to the long-run one far from the horizon.
    pub hybrid: bool,
}
