//! Proves that a sum is bounded below and grows in every direction.
//!
//! Let H be 1 plus the positive parts of the terms. If every negative part is at most C H^e with e < 1, the sum is at
//! least H/2 − C. It then grows if, besides, the coordinates are bounded wherever H is. Both facts come from spreading
//! levels through the formula. That needs a first bound on the coordinates, so levels are measured against
//! G = H + |x|^(1/64): if the coordinates turn out to be below G^64, then G is of the order of H.

use super::growth::Growth;
use super::level::{ABOVE, BELOW, Level};
use super::relative::Gauges;
use super::rules::Rules;
use super::study::Study;
use crate::kernel::Interval;
use crate::symbolic::{Expr, Func, Node};

const FIRST_BOUND: Level = Level::power(64.0);
const MOST_SWEEPS: usize = 48;
/// The most branches and absolute values whose cases are proved one by one.
const MOST_CASES: usize = 5;

/// A sum to bound, with what else is known to be small where it is.
#[derive(Clone)]
pub struct Claim {
    pub sum: Node,
    /// The sum is `rest` plus a positive definite form in `forces`.
    pub rest: Node,
    pub forces: Vec<Node>,
    /// The function of which the forces are the gradient.
    pub energy: Option<Node>,
    /// Tests that are known to be positive, or known not to be.
    pub signs: Vec<(Node, bool)>,
}

impl Claim {
    pub fn of(sum: Node) -> Self {
        Self { sum, rest: sum, forces: Vec::new(), energy: None, signs: Vec::new() }
    }
}

/// One way to write a claim.
#[derive(Default)]
pub struct Layout {
    /// Up to a constant and the form in the forces, these weighted terms add up to the sum.
    pub terms: Vec<(Node, Interval)>,
    /// Each is at most C √H in size.
    pub forces: Vec<Node>,
    /// Each is at most C |x| √H in size.
    pub radial: Vec<Node>,
    /// Polynomials to test for definiteness.
    pub whole: Vec<Node>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Proved {
    pub bounded_below: bool,
    /// The sum grows at least like |x| to this power, which is 0 if it grows more slowly than the proof can tell, and
    /// infinite if there is no direction to grow in.
    pub growth: Option<f64>,
}

impl Proved {
    pub const TRIVIAL: Self = Self { bounded_below: true, growth: Some(f64::INFINITY) };

    /// What holds of a sum of two parts in separate coordinates, or of two cases.
    pub fn and(self, other: Self) -> Self {
        let growth = self.growth.zip(other.growth).map(|(a, b)| a.min(b));
        Self { bounded_below: self.bounded_below && other.bounded_below, growth }
    }
}

/// How much to prove before stopping.
#[derive(Clone, Copy, PartialEq)]
pub enum Aim {
    BoundedBelow,
    Growth,
    /// Growth, with the best power that can be found.
    Power,
}

impl Aim {
    fn is_met(self, proved: Proved) -> bool {
        if self == Aim::BoundedBelow { proved.bounded_below } else { proved.growth.is_some() }
    }
}

impl Study {
    /// Growth is claimed in those of `variables` that are no angles.
    pub fn prove(&mut self, claim: &Claim, variables: &[usize], aim: Aim) -> Proved {
        let (mut proved, mut gauges) = (Proved::default(), Gauges::default());
        let free: Vec<usize> = variables.iter().copied().filter(|&variable| self.is_free(variable)).collect();
        if let Some(proved) = self.follow_both_ends(claim, &free).filter(|&proved| aim.is_met(proved)) {
            return proved;
        }
        let free: Vec<Node> = free.into_iter().map(|variable| self.graph().var(variable)).collect();
        for layout in [Self::as_written, Self::opened, Self::multiplied_out] {
            let Some(layout) = layout(self, claim) else { continue };
            let found = Attempt::new(self, &mut gauges, &layout, claim, &free).run(aim);
            proved.bounded_below |= found.bounded_below;
            proved.growth = found.growth;
            if aim.is_met(proved) {
                return proved;
            }
        }
        let tests = self.cases(claim.sum);
        let open: Vec<Node> =
            tests.into_iter().filter(|test| claim.signs.iter().all(|(known, _)| known != test)).collect();
        if open.is_empty() || open.len() + claim.signs.len() > MOST_CASES {
            return proved;
        }
        let mut cases = Proved::TRIVIAL;
        for above in [true, false] {
            let mut case = claim.clone();
            case.sum = self.on_side(&[claim.sum], open[0], above)[0];
            case.rest = self.on_side(&[claim.rest], open[0], above)[0];
            case.forces = self.on_side(&claim.forces, open[0], above);
            case.energy = claim.energy.map(|energy| self.on_side(&[energy], open[0], above)[0]);
            case.signs.push((open[0], above));
            cases = cases.and(self.prove(&case, variables, aim));
            if !cases.bounded_below {
                return proved;
            }
        }
        cases
    }

    /// What a proof may split on: the tests of branches, and the linear forms in exponentials.
    fn cases(&mut self, sum: Node) -> Vec<Node> {
        let mut cases = self.tests(&[sum]);
        for node in self.problem.graph.reachable(&[sum]) {
            if let Expr::Call(Func::Exp, argument) = *self.expr(node)
                && self.degree(argument) == Some(1)
            {
                let form = self.core(argument).0;
                cases.extend((!cases.contains(&form) && cases.len() <= MOST_CASES).then_some(form));
            }
        }
        cases
    }

    /// A formula in one coordinate with no poles does as its two ends do.
    fn follow_both_ends(&mut self, claim: &Claim, free: &[usize]) -> Option<Proved> {
        let [variable] = self.problem.graph.variables(claim.sum)[..] else { return None };
        (free.iter().all(|&other| other == variable) && self.has_no_poles(&[claim.sum])).then_some(())?;
        let (coordinate, parameter) = (self.graph().var(variable), self.parameter());
        [parameter, self.graph().neg(parameter)].into_iter().try_fold(Proved::TRIVIAL, |proved, end| {
            let restricted = self.replace(claim.sum, coordinate, end);
            let tail = self.tail(restricted)?;
            Some(proved.and(Proved {
                bounded_below: tail.limit().low.is_finite(),
                growth: tail.rises().then(|| tail.power()),
            }))
        })
    }

    pub fn is_bounded_below(&mut self, sum: Node) -> bool {
        self.range(sum).low.is_finite() || self.prove(&Claim::of(sum), &[], Aim::BoundedBelow).bounded_below
    }
}

struct Attempt<'a> {
    rules: Rules,
    layout: &'a Layout,
    signs: &'a [(Node, bool)],
}

impl<'a> Attempt<'a> {
    fn new(study: &mut Study, gauges: &mut Gauges, layout: &'a Layout, claim: &'a Claim, free: &[Node]) -> Self {
        let mut roots: Vec<Node> =
            layout.terms.iter().map(|(term, _)| *term).chain(claim.signs.iter().map(|(test, _)| *test)).collect();
        roots.extend(layout.forces.iter().chain(&layout.radial).chain(free));
        Self { rules: Rules::new(study, gauges, &roots, &layout.whole), layout, signs: &claim.signs }
    }

    fn terms(&self) -> impl Iterator<Item = (usize, Interval)> {
        self.layout.terms.iter().map(|(term, weight)| (self.rules.places[term], *weight))
    }

    /// Spreads levels until `is_enough`, given that H has the level `total` and the `seeded` variables the first bound.
    fn spread(&self, total: Level, seeded: &[usize], is_enough: impl Fn(&Growth) -> bool) -> Growth<'_> {
        let (mut growth, place) = (Growth::new(&self.rules), |node| self.rules.places[node]);
        self.terms().for_each(|term| growth.limit_weighted(term, ABOVE, total));
        self.layout.forces.iter().for_each(|force| growth.limit_size(place(force), total.pow(0.5)));
        self.signs.iter().for_each(|(test, above)| growth.limit(place(test), usize::from(*above), Level::NONE));
        seeded.iter().for_each(|&variable| growth.limit_size(variable, FIRST_BOUND));
        for _ in 0..MOST_SWEEPS {
            let reach = growth.radius().times(total.pow(0.5));
            self.layout.radial.iter().for_each(|radial| growth.limit_size(place(radial), reach));
            let changed = growth.sweep();
            if is_enough(&growth) || !(growth.solve_forms() || changed) {
                break;
            }
        }
        growth
    }

    fn run(&self, aim: Aim) -> Proved {
        let whole = Level::power(1.0);
        let is_dominated = |growth: &Growth| self.terms().all(|term| growth.weighted(term, BELOW).is_well_below(whole));
        let is_held = |growth: &Growth| growth.radius().is_well_below(FIRST_BOUND);
        let mut seeded = self.rules.variables.clone();
        for round in 0.. {
            let growth =
                self.spread(whole, &seeded, |growth| aim != Aim::Power && is_held(growth) && is_dominated(growth));
            if !is_dominated(&growth) {
                return Proved::default();
            } else if is_held(&growth) {
                return Proved { bounded_below: true, growth: Some(1.0 / growth.radius().exponent()) };
            }
            // The first bound may be used only for the variables that end up below it.
            let count = seeded.len();
            seeded.retain(|&variable| growth.bounds[variable].size().is_well_below(FIRST_BOUND));
            if seeded.len() == count {
                break;
            } else if round > 1 {
                seeded.clear();
            }
        }
        let is_proper =
            aim != Aim::BoundedBelow && is_held(&self.spread(Level::BOUNDED, &self.rules.variables, is_held));
        Proved { bounded_below: true, growth: is_proper.then_some(0.0) }
    }
}
