//! What a later solve needs to go on from this one's networks.

use serde::{Deserialize, Serialize};

use super::network::{Clock, Design, Network, Term};
use crate::diagnostic::Error;

#[derive(Default, Serialize, Deserialize)]
pub struct Resume {
    pub ground: Option<Saved>,
    pub correction: Option<Saved>,
    /// How long paths took to settle under the ground state.
    pub settling: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Saved {
    design: Design,
    level: usize,
    features: usize,
}

impl Resume {
    /// Bytes that do not parse give nothing to resume: they are a head start, and no part of a result.
    pub fn read(bytes: Option<&[u8]>) -> Self {
        bytes.and_then(|bytes| rmp_serde::from_slice(bytes).ok()).unwrap_or_default()
    }

    pub fn bytes(&self) -> Option<Vec<u8>> {
        rmp_serde::to_vec_named(self).ok()
    }
}

impl Saved {
    pub fn new(network: &Network, level: usize) -> Self {
        Saved { design: (*network.design).clone(), level, features: network.blueprint.structure.features().len() }
    }

    /// The saved weights on the formulas of `blank`, if they fit it and a window of at most `longest`.
    fn revive(&self, blank: &Network, longest: f64) -> Result<Option<Network>, Error> {
        let formulas = |design: &Design| {
            design.terms.iter().filter(|term| !matches!(term, Term::Sum(_))).cloned().collect::<Vec<_>>()
        };
        let same_clock = match (self.design.clock, blank.design.clock) {
            (Clock::Window { pinned, length, layer, .. }, Clock::Window { pinned: wanted, .. }) => {
                pinned == wanted && layer > 0.0 && length > 0.0 && length <= longest
            }
            (saved, wanted) => saved == wanted,
        };
        let fits = same_clock && self.features == blank.blueprint.structure.features().len();
        let fits = fits && formulas(&self.design) == formulas(&blank.design) && self.design.is_sound(self.features);
        fits.then(|| blank.with_design(self.design.clone())).transpose()
    }
}

/// The saved network and its level, if it fits `blank` and a window of at most `longest`.
pub fn resumed(saved: Option<&Saved>, blank: &Network, longest: f64) -> Result<Option<(Network, usize)>, Error> {
    let Some(saved) = saved else { return Ok(None) };
    Ok(saved.revive(blank, longest)?.map(|network| (network, saved.level)))
}
