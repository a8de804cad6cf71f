//! What a check says: a verdict, its reason, and for a violation a witness, the source terms and a remedy.

use crate::diagnostic::{Error, Source, Span};
use serde::Serialize;
use serde_json::{Value, json};

/// The most coordinates that a sentence lists.
const MOST_LISTED: usize = 6;

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Holds,
    Unknown,
    Violated,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        ["holds", "unknown", "violated"][self as usize]
    }
}

/// Values of one quantity that anyone can compute again.
#[derive(Clone, Debug, Serialize)]
pub struct Witness {
    pub quantity: String,
    /// Each coordinate as a formula in s, where the samples lie on a curve to infinity.
    pub curve: Option<Vec<String>>,
    pub samples: Vec<Sample>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Sample {
    pub s: Option<f64>,
    pub point: Vec<f64>,
    pub value: f64,
}

impl Witness {
    pub(super) fn at(quantity: impl Into<String>, samples: impl IntoIterator<Item = (Vec<f64>, f64)>) -> Self {
        let samples = samples.into_iter().map(|(point, value)| Sample { s: None, point, value }).collect();
        Self { quantity: quantity.into(), curve: None, samples }
    }

    /// As in "it is -100, -1e4, -1e6 at s = 10, 100, 1000".
    pub(super) fn values(&self) -> String {
        let list = |of: &dyn Fn(&Sample) -> Option<f64>| {
            self.samples.iter().filter_map(of).map(short).collect::<Vec<_>>().join(", ")
        };
        let values = list(&|sample| Some(sample.value));
        if self.curve.is_some() { format!("{values} at s = {}", list(&|sample| sample.s)) } else { values }
    }
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub verdict: Verdict,
    pub reason: String,
    pub witness: Option<Witness>,
    /// The terms in the source that are at fault.
    pub labels: Vec<(Span, String)>,
    /// What would mend it.
    pub help: Option<String>,
}

impl Finding {
    fn new(verdict: Verdict, reason: String) -> Self {
        Self { verdict, reason, witness: None, labels: Vec::new(), help: None }
    }

    pub(super) fn holds(reason: impl Into<String>) -> Self {
        Self::new(Verdict::Holds, reason.into())
    }

    pub(super) fn unknown(reason: impl Into<String>) -> Self {
        Self::new(Verdict::Unknown, reason.into())
    }

    pub(super) fn violated(reason: impl Into<String>, witness: Witness, help: impl Into<String>) -> Self {
        Self { witness: Some(witness), help: Some(help.into()), ..Self::new(Verdict::Violated, reason.into()) }
    }

    pub(super) fn at(mut self, spans: impl IntoIterator<Item = Span>, label: &str) -> Self {
        self.labels.extend(spans.into_iter().take(4).map(|span| (span, label.into())));
        self
    }

    /// The finding as a message that quotes the source, after `lead`.
    pub fn to_error(&self, lead: &str, sources: &[Source]) -> Error {
        let error = Error::unsolvable(format!("{lead}{}", self.reason)).with_sources(sources);
        let error = self.labels.iter().fold(error, |error, (span, label)| error.with_label(*span, label));
        self.help.iter().fold(error, Error::with_help)
    }

    pub(super) fn to_json(&self, sources: &[Source]) -> Value {
        let terms = self.to_error("", sources).to_json()["errors"][0]["labels"].take();
        json!({"verdict": self.verdict, "reason": self.reason, "witness": self.witness, "terms": terms, "help": self.help})
    }
}

/// A number to four digits.
pub(super) fn short(number: f64) -> String {
    crate::numeric::short(number, 4)
}

/// As in "x = s, y = 0", with the commonest value said once if there are many coordinates.
pub(super) fn list_coordinates(names: &[String], values: &[String]) -> String {
    let pair = |(name, value): (&String, &String)| format!("{name} = {value}");
    if names.len() <= MOST_LISTED {
        return names.iter().zip(values).map(pair).collect::<Vec<_>>().join(", ");
    }
    let count = |value: &&String| values.iter().filter(|other| other == value).count();
    let common = values.iter().take(MOST_LISTED + 1).max_by_key(count).unwrap_or(&values[0]);
    let listed: Vec<String> = names.iter().zip(values).filter(|(_, value)| *value != common).map(pair).collect();
    match listed.len() {
        0 => format!("every coordinate = {common}"),
        1..=MOST_LISTED => format!("{}, every other coordinate = {common}", listed.join(", ")),
        _ => format!(
            "{}, … (--json has the rest)",
            names.iter().zip(values).take(3).map(pair).collect::<Vec<_>>().join(", ")
        ),
    }
}

pub(super) fn list_point(names: &[String], point: &[f64]) -> String {
    let tidy = |x: &f64| format!("{x:.9e}").parse().unwrap_or(*x) + 0.0;
    list_coordinates(names, &point.iter().map(|x| format!("{}", tidy(x))).collect::<Vec<_>>())
}
