//! Orders of growth, measured against one quantity G ≥ 1 and up to constants.

/// A power of G that is still above every power of log G.
const ABOVE_LOGARITHMS: f64 = 1e-4;

/// The bound `C G^power`, or where the power is zero `log · ln G + C`.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Level {
    power: f64,
    log: f64,
}

impl Level {
    /// The bound 0, with no constant.
    pub const NONE: Self = Self::power(-1.0);
    pub const BOUNDED: Self = Self::power(0.0);
    pub const UNKNOWN: Self = Self::power(f64::INFINITY);

    pub const fn power(power: f64) -> Self {
        Self { power, log: 0.0 }
    }

    /// A power of G that bounds this level.
    pub fn exponent(self) -> f64 {
        if self.log > 0.0 { ABOVE_LOGARITHMS } else { self.power.max(0.0) }
    }

    pub fn max(self, other: Self) -> Self {
        if other > self { other } else { self }
    }

    pub fn min(self, other: Self) -> Self {
        if other < self { other } else { self }
    }

    /// Whether this is below `other` by more than rounding.
    pub fn is_well_below(self, other: Self) -> bool {
        let margin = 1.0 + 1e-6;
        Self { power: self.power * margin, log: self.log * margin } < other
    }

    pub fn plus(self, other: Self) -> Self {
        if self.power == 0.0 && other.power == 0.0 {
            Self { log: self.log + other.log, ..self }
        } else {
            self.max(other)
        }
    }

    pub fn scaled(self, factor: f64) -> Self {
        if self.log > 0.0 { Self { log: self.log * factor, ..self } } else { self }
    }

    pub fn times(self, other: Self) -> Self {
        if self == Self::NONE || other == Self::NONE {
            Self::NONE
        } else {
            Self::power(self.exponent() + other.exponent())
        }
    }

    /// For an exponent above zero.
    pub fn pow(self, exponent: f64) -> Self {
        if self == Self::NONE || exponent == 1.0 { self } else { Self::power(self.exponent() * exponent) }
    }

    pub fn exp(self) -> Self {
        if self.power > 0.0 { Self::UNKNOWN } else { Self::power(self.log) }
    }

    pub fn ln(self) -> Self {
        if self == Self::UNKNOWN { self } else { Self { power: 0.0, log: self.exponent() } }
    }
}

pub const ABOVE: usize = 0;
pub const BELOW: usize = 1;

/// The levels of a value v: `sides` bound v and −v, and `inverse` bounds 1 / |v|.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub sides: [Level; 2],
    pub inverse: Level,
}

impl Bounds {
    pub fn size(self) -> Level {
        self.sides[ABOVE].max(self.sides[BELOW]).max(Level::BOUNDED)
    }

    /// The level of |v|^exponent.
    pub fn size_to(self, exponent: f64) -> Level {
        if exponent > 0.0 { self.size().pow(exponent) } else { self.inverse.pow(-exponent) }
    }
}
