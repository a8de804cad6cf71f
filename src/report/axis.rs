//! The range of one axis, and its ticks.

#[derive(Clone, Debug)]
pub struct Axis {
    pub label: String,
    pub low: f64,
    pub high: f64,
    is_log: bool,
}

impl Axis {
    pub fn new(label: impl Into<String>, low: f64, high: f64) -> Axis {
        let (low, high) = if (high - low).is_finite() { (low, high) } else { (0.0, 0.0) };
        let pad = if high - low > 1e-9 * high.abs() { 0.0 } else { 1.0f64.max(high.abs() / 10.0) };
        Axis { label: label.into(), low: low - pad, high: high + pad, is_log: false }
    }

    /// Holds the finite `values`, with a margin of this part of their range on each side.
    pub fn around(label: impl Into<String>, values: impl IntoIterator<Item = f64>, margin: f64) -> Axis {
        let (low, high) = extremes(values);
        Axis::new(label, low - margin * (high - low), high + margin * (high - low))
    }

    /// Whole powers of ten round the values above zero.
    pub fn logarithmic(label: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Axis {
        let (low, high) = extremes(values.into_iter().map(f64::log10));
        Axis { is_log: true, ..Axis::new(label, (low - 0.1).floor(), (high + 0.1).ceil()) }
    }

    /// How far along the axis a value lies, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        (if self.is_log { value.log10() } else { value } - self.low) / self.length()
    }

    pub fn at(&self, share: f64) -> f64 {
        self.low + share * self.length()
    }

    pub fn length(&self) -> f64 {
        self.high - self.low
    }

    /// Where each tick lies, from 0 to 1, and its label.
    pub fn ticks(&self) -> Vec<(f64, String)> {
        let rough = self.length() / 7.0;
        let unit = 10f64.powf(rough.log10().floor());
        let step =
            [1.0, 2.0, 5.0].map(|count| count * unit).into_iter().find(|step| *step >= rough).unwrap_or(10.0 * unit);
        let step = if self.is_log { step.max(1.0) } else { step };
        let values = (0..=8).map(|count| ((self.low / step - 1e-9).ceil() + f64::from(count)) * step);
        let label = |value: f64| if self.is_log { short(10f64.powf(value), 3) } else { short(value, 10) };
        values
            .map(|value| ((value - self.low) / self.length(), label(value)))
            .filter(|(share, _)| *share <= 1.0 + 1e-9)
            .collect()
    }
}

pub fn extremes(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let finite = values.into_iter().filter(|value| value.is_finite());
    finite.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| (low.min(value), high.max(value)))
}

/// The values below which these shares of the finite ones lie. Empty if none is finite.
pub fn quantiles(values: impl IntoIterator<Item = f64>, shares: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut sorted: Vec<f64> = values.into_iter().filter(|value| value.is_finite()).collect();
    sorted.sort_by(f64::total_cmp);
    shares
        .into_iter()
        .filter_map(|share| sorted.get((share * sorted.len().checked_sub(1)? as f64).round() as usize).copied())
        .collect()
}

/// A number with at most this many digits, and a typeset minus.
pub fn short(number: f64, digits: usize) -> String {
    crate::numeric::short(number, digits).replace('-', "−")
}
