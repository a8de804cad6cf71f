//! Confinement in its three parts: the potential is locally square-integrable, bounded below, and grows everywhere.

use super::blocks::Block;
use super::finding::{Finding, Verdict};
use super::poles::Pole;
use super::proof::{Aim, Claim, Proved};
use super::search::Escape;
use super::study::Study;
use crate::model::Setting;
use crate::symbolic::rational::ratio;
use crate::symbolic::{Node, Sparse};

/// The most blocks in which a witness is searched for.
const MOST_SEARCHED: usize = 12;
const TRIED: &str = "weighing the terms gave no proof, and searching rays and valleys no witness";

/// A way out of one block.
pub struct Opening {
    pub block: usize,
    pub escape: Escape,
    /// The potential stays low on a tube round the curve, so noise does not close the way.
    pub wide: bool,
    /// The potential falls, and f has no floor either. With a floor, f bounds the operator from below.
    pub rewarded: bool,
}

pub struct Confinement {
    /// Locally square-integrable, bounded below, growing.
    pub parts: [Finding; 3],
    pub potential: Node,
    pub blocks: Vec<Block>,
    pub poles: Vec<Pole>,
    /// The worst one comes first.
    pub openings: Vec<Opening>,
    /// For a drift that is no gradient: it was the cost or an inward drift that confined, and no repelling one.
    pub inward: bool,
}

impl Confinement {
    /// The three parts as one: the worst of them, which is a fall if there is one.
    pub fn summary(&self) -> Finding {
        let worst = [2, 0, 1].map(|part| &self.parts[part]).into_iter().max_by_key(|part| part.verdict);
        worst.filter(|part| part.verdict != Verdict::Holds).unwrap_or(&self.parts[2]).clone()
    }
}

impl Study {
    /// E or the drift, and f.
    pub fn formulas(&self) -> Vec<(Setting, Node)> {
        let drift = || self.problem.drift.iter().map(|&component| (Setting::Drift, component)).collect();
        let mut formulas: Vec<_> = self.problem.energy.map_or_else(drift, |energy| vec![(Setting::Energy, energy)]);
        formulas.push((Setting::RunningCost, self.problem.running_cost));
        formulas
    }

    pub fn confinement(&mut self, symmetric: bool) -> Confinement {
        let (blocks, mut inward) = (self.blocks(), true);
        let mut prove = |block: &Block| {
            if symmetric {
                self.prove(&block.claim, &block.variables, Aim::Growth)
            } else {
                self.lyapunov(block, &mut inward)
            }
        };
        let proofs: Vec<Proved> = blocks.iter().map(&mut prove).collect();
        let proved = proofs.iter().copied().fold(Proved::TRIVIAL, Proved::and);
        let potential = self.whole_potential(&blocks);
        let (formulas, poles) = (self.formulas(), self.poles(potential));
        let local = self.square_integrable(potential, &formulas, &poles);
        let openings = self.openings(&blocks, &proofs);
        let escape = openings.first().map(|opening| self.escape_finding(potential, &opening.escape));
        let pit = poles.iter().find(|pole| pole.is_negative() && !proved.bounded_below);
        let below = match (escape.clone().filter(|_| openings[0].escape.tail.falls()), pit) {
            (Some(fall), _) => fall,
            (None, Some(pit)) => self.pole_finding("the potential", pit, ""),
            _ if !proved.bounded_below => Finding::unknown(TRIED),
            _ if symmetric => Finding::holds("each negative term is bounded, or outgrown by the positive ones"),
            _ => Finding::holds("for some V = t|x|², the cost rate 𝒦V is bounded below"),
        };
        let growing = match escape {
            _ if !(0..self.dim()).any(|variable| self.is_free(variable)) => {
                Finding::holds("every coordinate lies on a circle, so nothing can escape")
            }
            Some(escape) => escape,
            None if proved.growth.is_none() => Finding::unknown(TRIED),
            None if symmetric => Finding::holds("the potential tends to +∞ in every direction"),
            None => Finding::holds("for some V = t|x|², the cost rate 𝒦V tends to +∞ in every direction"),
        };
        Confinement { parts: [local, below, growing], potential, blocks, poles, openings, inward }
    }

    /// The sum over the blocks, with the constant of f that none of them holds.
    fn whole_potential(&mut self, blocks: &[Block]) -> Node {
        let shared = self.graph().sum(blocks.iter().map(|block| block.running_cost));
        let constant = self.problem.graph.sub(self.problem.running_cost, shared);
        let constant = if self.is_constant(constant) { constant } else { self.expanded(constant) };
        let rest = self.potential(&[], &Sparse::new(), None, constant).sum;
        self.graph().sum(blocks.iter().map(|block| block.claim.sum).chain([rest]))
    }

    /// For any drift, a ground state exists if 𝒦V tends to +∞ for some V. This tries V = −t|x|²/2.
    fn lyapunov(&mut self, block: &Block, inward: &mut bool) -> Proved {
        let free: Vec<usize> = block.variables.iter().copied().filter(|&variable| self.is_free(variable)).collect();
        let position: Sparse = free.into_iter().map(|variable| (variable, self.graph().var(variable))).collect();
        let outward = self.problem.graph.dot(position.iter().map(|&(index, x)| (x, self.problem.drift[index])));
        let (square, mut best) = (self.noise_square(&position), Proved::default());
        for (above, below) in [(0, 1), (1, 1024), (1, 8), (1, 1), (-1, 1024), (-1, 8), (-1, 1), (16, 1)] {
            let t = ratio(above, below);
            let sum = self.graph().combine([
                (block.running_cost, ratio(1, 1)),
                (square, &t * &t * ratio(-1, 2)),
                (outward, -t),
            ]);
            let proved = self.prove(&Claim::of(sum), &block.variables, Aim::Growth);
            if proved.growth.is_some() {
                *inward &= above >= 0;
                return proved;
            }
            best.bounded_below |= proved.bounded_below;
        }
        *inward = false;
        best
    }

    fn openings(&mut self, blocks: &[Block], proofs: &[Proved]) -> Vec<Opening> {
        let mut open: Vec<usize> = (0..blocks.len()).filter(|&index| proofs[index].growth.is_none()).collect();
        open.sort_by_key(|&index| (proofs[index].bounded_below, blocks[index].claim.sum != Node::ZERO));
        let (mut openings, rank) = (Vec::new(), |opening: &Opening| (!opening.escape.tail.falls(), !opening.wide));
        for index in open.into_iter().take(MOST_SEARCHED) {
            let (sum, mut widths) = (blocks[index].claim.sum, Vec::new());
            let is_worst = |study: &mut Self, escape: &Escape| {
                let tube = study.tube(&escape.curve);
                let wide = match study.tail_along(sum, &tube) {
                    Some(tail) => {
                        if escape.tail.falls() {
                            tail.falls()
                        } else {
                            tail.is_bounded_above()
                        }
                    }
                    None => !escape.tail.falls(),
                };
                widths.push(wide);
                wide && (escape.tail.falls() || proofs[index].bounded_below) || widths.len() > 2 * MOST_SEARCHED
            };
            let escapes = self.escapes(sum, &blocks[index].variables, is_worst);
            let has_floor =
                escapes.iter().all(|it| !it.tail.falls()) || self.is_bounded_below(blocks[index].running_cost);
            let opening = |(escape, wide): (Escape, bool)| Opening {
                block: index,
                rewarded: escape.tail.falls() && !has_floor,
                escape,
                wide,
            };
            let mut found: Vec<Opening> = escapes.into_iter().zip(widths).map(opening).collect();
            found.sort_by_key(rank);
            found.dedup_by_key(|opening| opening.escape.tail.falls());
            openings.extend(found);
        }
        openings.sort_by_key(rank);
        openings
    }

    pub fn escape_finding(&mut self, potential: Node, escape: &Escape) -> Finding {
        // The other blocks stay at a point where they are defined.
        let mut curve = escape.curve.clone();
        if !self.problem.graph.evaluate(potential, &self.point_on(&curve, 2.0)).is_finite() {
            for (coordinate, other) in
                curve.coordinates.iter_mut().zip(self.sample(0)).filter(|(it, _)| **it == Node::ZERO)
            {
                *coordinate = self.graph().number(other);
            }
            if !self.tail_along(potential, &curve).is_some_and(|tail| tail.is_bounded_above()) {
                curve = escape.curve.clone();
            }
        }
        let (witness, way) = (self.witness("the potential", potential, &curve), self.describe(&curve));
        let settings = [Setting::RunningCost, Setting::Energy, Setting::Drift];
        if !escape.tail.falls() {
            let reason = format!("the potential does not grow {way}: it is {}", witness.values());
            let help = "add a term to f or to E that grows this way, such as a small multiple of the square of a coordinate that runs off; if that coordinate is an angle, give it a `period`";
            return Finding::violated(reason, witness, help)
                .at(self.spans(&settings, |_, _| false), "this does not hold the process back there");
        }
        let reason = format!("the potential falls to -∞ {} {way}: it is {}", escape.tail, witness.values());
        let falls = |study: &mut Self, term| {
            study.tail_along(term, &curve).is_some_and(|tail| tail.falls() && tail.scale >= escape.tail.scale)
        };

        let help = "weaken or saturate what falls, or add a term to f that grows faster";
        Finding::violated(reason, witness, help).at(self.spans(&settings, falls), "this falls there")
    }
}
