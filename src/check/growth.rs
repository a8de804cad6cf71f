//! Spreads levels of growth through a formula: up from operands to results, and down from results to operands.

use super::level::{ABOVE, BELOW, Bounds, Level};
use super::linear::{Groups, have_full_rank};
use super::rules::{Factor, LONGEST_PRODUCT, Rule, Rules};
use crate::kernel::Interval;
use crate::symbolic::Func;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;

pub struct Growth<'a> {
    rules: &'a Rules,
    pub bounds: Vec<Bounds>,
    /// Whether a level has fallen noticeably in this sweep.
    changed: bool,
    /// Systems of linear forms that do not determine their variables, by a hash.
    singular: FxHashSet<u64>,
}

impl<'a> Growth<'a> {
    pub fn new(rules: &'a Rules) -> Self {
        Self { rules, bounds: rules.start.clone(), changed: false, singular: FxHashSet::default() }
    }

    pub fn limit(&mut self, place: usize, side: usize, level: Level) {
        let known = &mut self.bounds[place].sides[side];
        self.changed |= level.is_well_below(*known);
        *known = known.min(level);
    }

    pub fn limit_size(&mut self, place: usize, level: Level) {
        [ABOVE, BELOW].into_iter().for_each(|side| self.limit(place, side, level));
    }

    fn limit_inverse(&mut self, place: usize, level: Level) {
        let (known, level) = (&mut self.bounds[place].inverse, level.max(Level::BOUNDED));
        self.changed |= level.is_well_below(*known);
        *known = known.min(level);
    }

    /// The level of `weight * value` on one side.
    pub fn weighted(&self, (place, weight): (usize, Interval), side: usize) -> Level {
        let sides = self.bounds[place].sides;
        let along = if weight.high > 0.0 { sides[side].scaled(weight.high) } else { Level::NONE };
        along.plus(if weight.low < 0.0 { sides[1 - side].scaled(-weight.low) } else { Level::NONE })
    }

    /// Takes note that `weight * value` has this level on one side.
    pub fn limit_weighted(&mut self, (place, weight): (usize, Interval), side: usize, level: Level) {
        if !weight.has_zero() {
            self.limit(place, side ^ usize::from(weight.high < 0.0), level.scaled(1.0 / weight.abs().low));
        }
    }

    /// The level of the farthest coordinate.
    pub fn radius(&self) -> Level {
        self.rules.variables.iter().map(|&place| self.bounds[place].size()).fold(Level::BOUNDED, Level::max)
    }

    /// Applies every rule in both directions. Returns whether anything was learnt since the last sweep.
    pub fn sweep(&mut self) -> bool {
        let count = self.bounds.len();
        (0..count).for_each(|place| self.rise(place));
        (0..count).rev().for_each(|place| self.descend(place));
        for (&(place, twin), side) in self.rules.twins.iter().flat_map(|pair| [(pair, ABOVE), (pair, BELOW)]) {
            self.limit_weighted(twin, side, self.bounds[place].sides[side].max(Level::BOUNDED));
            self.limit(place, side, self.weighted(twin, side).max(Level::BOUNDED));
        }
        for definite in &self.rules.definite {
            let level = self.bounds[definite.place].sides[definite.side].max(Level::BOUNDED);
            definite.degrees.iter().for_each(|&(variable, degree)| self.limit_size(variable, level.pow(1.0 / degree)));
        }
        (0..count).for_each(|place| self.rise(place));
        std::mem::take(&mut self.changed)
    }

    fn rise(&mut self, place: usize) {
        let (sides, inverse) = match &self.rules.rules[place] {
            Rule::Leaf => return,
            Rule::Linear(terms) => {
                let total =
                    |side| terms.iter().fold(Level::BOUNDED, |total, &term| total.plus(self.weighted(term, side)));
                ([total(ABOVE), total(BELOW)], Level::UNKNOWN)
            }
            Rule::Product { negated, factors, cancelled } => {
                let mut sides = [Level::BOUNDED, Level::NONE];
                sides.swap(0, usize::from(*negated));
                for factor in factors {
                    let ([up, down], [above, below]) = (self.factor_sides(factor), sides);
                    sides = [above.times(up).max(below.times(down)), above.times(down).max(below.times(up))];
                }
                let product =
                    |total: Level, (base, exponent): (usize, f64)| total.times(self.bounds[base].size_to(exponent));
                let size = cancelled.iter().copied().fold(Level::BOUNDED, product);
                (
                    sides.map(|side| side.min(size)),
                    factors.iter().map(|it| (it.base, -it.exponent)).fold(Level::BOUNDED, product),
                )
            }
            &Rule::Call(func, argument) => {
                let (inner, unknown) = (self.bounds[argument], Level::UNKNOWN);
                let [above, below] = inner.sides;
                match func {
                    Func::Exp => ([above.exp(), unknown], below.exp()),
                    Func::Log => ([above.ln(), inner.inverse.ln()], unknown),
                    Func::Sinh => ([above.exp(), below.exp()], unknown),
                    Func::Cosh => ([inner.size().exp(), unknown], unknown),
                    Func::Abs => ([inner.size(), unknown], inner.inverse),
                    Func::Softplus | Func::Floor => ([above, below], unknown),
                    _ => return,
                }
            }
            &Rule::Select([a, b], extreme) => {
                let (a, b) = (self.bounds[a], self.bounds[b]);
                let join = |side| if extreme == Some(1 - side) { Level::min } else { Level::max }(a.sides[side], b.sides[side]);
                ([join(ABOVE), join(BELOW)], a.inverse.max(b.inverse))
            }
        };
        [ABOVE, BELOW].into_iter().for_each(|side| self.limit(place, side, sides[side].max(Level::BOUNDED)));
        self.limit_inverse(place, inverse);
    }

    fn factor_sides(&self, factor: &Factor) -> [Level; 2] {
        let base = self.bounds[factor.base];
        let size = base.size_to(factor.exponent);
        match base.sides {
            _ if !factor.odd => [size, Level::NONE],
            [above, _] if factor.side == Some(ABOVE) => [above.max(Level::BOUNDED).pow(factor.exponent), Level::NONE],
            [_, below] if factor.side == Some(BELOW) => [Level::NONE, below.max(Level::BOUNDED).pow(factor.exponent)],
            sides if factor.exponent > 0.0 => sides.map(|side| side.pow(factor.exponent)),
            sides => sides.map(|side| if side == Level::NONE { side } else { size }),
        }
    }

    fn descend(&mut self, place: usize) {
        let own = self.bounds[place];
        let [above, below] = own.sides.map(|side| side.max(Level::BOUNDED));
        match &self.rules.rules[place] {
            Rule::Leaf => {}
            Rule::Linear(terms) => [(ABOVE, above), (BELOW, below)]
                .into_iter()
                .for_each(|(side, level)| self.split_sum(terms, side, level)),
            Rule::Product { negated, factors, .. } if factors.len() <= LONGEST_PRODUCT => {
                (0..factors.len()).for_each(|one| {
                    self.split_product(factors, one, if *negated { [below, above] } else { [above, below] })
                });
            }
            Rule::Product { .. } | Rule::Select(_, None) => {}
            &Rule::Select(branches, Some(side)) => {
                branches.into_iter().for_each(|branch| self.limit(branch, side, [above, below][side]))
            }
            &Rule::Call(func, argument) => {
                let sides = match func {
                    Func::Exp => [above.ln(), own.inverse.ln()],
                    Func::Log => {
                        self.limit_inverse(argument, below.exp());
                        [above.exp(), Level::BOUNDED]
                    }
                    Func::Sinh => [above.ln(), below.ln()],
                    Func::Cosh => [above.ln(); 2],
                    Func::Abs => [above; 2],
                    Func::Softplus => [above, Level::UNKNOWN],
                    Func::Floor => [above, below],
                    _ => return,
                };
                [ABOVE, BELOW].into_iter().for_each(|side| self.limit(argument, side, sides[side]));
            }
        }
    }

    /// A term is at most the sum, plus what the other terms can take away.
    fn split_sum(&mut self, terms: &[(usize, Interval)], side: usize, level: Level) {
        if level == Level::UNKNOWN {
            return;
        }
        let mut later = vec![Level::NONE; terms.len()];
        for index in (1..terms.len()).rev() {
            later[index - 1] = later[index].plus(self.weighted(terms[index], 1 - side));
        }
        let mut earlier = level;
        for (&term, later) in terms.iter().zip(later) {
            self.limit_weighted(term, side, earlier.plus(later));
            earlier = earlier.plus(self.weighted(term, 1 - side));
        }
    }

    /// A factor is at most the product, times the reciprocals of the other factors.
    fn split_product(&mut self, factors: &[Factor], one: usize, mut sides: [Level; 2]) {
        let mut reciprocals = Level::BOUNDED;
        for other in factors[..one].iter().chain(&factors[one + 1..]) {
            if !other.large {
                reciprocals = reciprocals.times(self.bounds[other.base].size_to(-other.exponent));
            }
            match self.factor_sides(other) {
                [_, Level::NONE] => {}
                [Level::NONE, _] => sides.reverse(),
                _ => sides = [sides[ABOVE].max(sides[BELOW]); 2],
            }
        }
        let Factor { base, exponent, odd, .. } = factors[one];
        let [above, below] = sides.map(|side| side.times(reciprocals).pow(1.0 / exponent.abs()));
        let below = if odd { below } else { above };
        if exponent > 0.0 {
            self.limit(base, ABOVE, above);
            self.limit(base, BELOW, below);
        } else {
            let is_positive = self.bounds[base].sides[BELOW] == Level::NONE;
            self.limit_inverse(base, if is_positive { above } else { above.max(below) });
        }
    }

    /// Bounds the variables by systems of linear forms that determine them. Returns whether that helped.
    pub fn solve_forms(&mut self) -> bool {
        let radius = self.radius();
        let mut rows = Vec::new();
        for (place, rule) in self.rules.rules.iter().enumerate() {
            let Rule::Linear(terms) = rule else { continue };
            let curved = terms.iter().filter(|(term, _)| self.rules.forms[*term].is_none());
            let level = curved.fold(self.bounds[place].size(), |level, (term, _)| level.max(self.bounds[*term].size()));
            if level.is_well_below(radius)
                && let Some(form) = self.rules.form(terms).filter(|form| form.len() > 1)
            {
                rows.push((Level::power(level.exponent()), place, form));
            }
        }
        let mut levels: Vec<f64> = rows.iter().map(|(level, ..)| level.exponent()).collect();
        levels.sort_by(f64::total_cmp);
        levels.dedup();
        // Each trial costs a factorisation, so take the lowest levels and the highest.
        levels.drain(3.min(levels.len())..levels.len().saturating_sub(1).max(3.min(levels.len())));
        for level in levels.into_iter().map(Level::power) {
            let (mut groups, mut forms) = (Groups::new(self.bounds.len()), Vec::new());
            for (_, place, form) in rows.iter().filter(|(own, ..)| *own <= level) {
                let open: Vec<_> = form.iter().copied().filter(|(i, _)| self.bounds[*i].size() > level).collect();
                open.iter().for_each(|(variable, _)| _ = groups.join(open[0].0, *variable));
                forms.extend((!open.is_empty()).then_some((*place, open)));
            }
            let mut systems: BTreeMap<usize, (u64, Vec<_>)> = BTreeMap::new();
            for (place, form) in forms {
                let (hash, system) = systems.entry(groups.find(form[0].0)).or_default();
                *hash = (*hash ^ (place + (form.len() << 32)) as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
                system.push(form);
            }
            for (hash, system) in systems.into_values() {
                if self.singular.contains(&hash) || !have_full_rank(&system) {
                    self.singular.insert(hash);
                    continue;
                }
                system.iter().flatten().for_each(|(variable, _)| self.limit_size(*variable, level));
            }
        }
        std::mem::take(&mut self.changed)
    }
}
