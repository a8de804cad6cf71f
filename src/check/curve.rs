//! Curves that leave for infinity, formulas along them, and how a witness spells them out.

use super::finding::{Sample, Witness, list_coordinates};
use super::study::Study;
use super::tail::Tail;
use crate::symbolic::rational::ratio;
use crate::symbolic::{Expr, Func, Node};

/// Each coordinate as a formula in the parameter s.
#[derive(Clone, Debug, PartialEq)]
pub struct Curve {
    pub coordinates: Vec<Node>,
    /// The velocity, if the curve is a straight ray.
    pub direction: Option<Vec<Node>>,
    /// Only whole values of s count, at which a ripple is always in the same phase.
    pub stepped: bool,
}

impl Study {
    /// The ray `base + s * direction`.
    pub fn ray(&mut self, base: &[f64], direction: &[Node]) -> Curve {
        let parameter = self.parameter();
        let graph = self.graph();
        let coordinate = |(&base, &speed): (&f64, &Node)| {
            let (base, way) = (graph.number(base), graph.mul(speed, parameter));
            graph.add(base, way)
        };
        Curve {
            coordinates: base.iter().zip(direction).map(coordinate).collect(),
            direction: Some(direction.to_vec()),
            stepped: false,
        }
    }

    /// The curve with an offset of its own in each coordinate. Noise cannot keep a path to less than such a tube.
    pub fn tube(&mut self, curve: &Curve) -> Curve {
        let (first, graph) = (self.dim() + 1, self.graph());
        let widened = |(index, &coordinate): (usize, &Node)| {
            let offset = graph.var(first + index);
            graph.add(coordinate, offset)
        };
        Curve { coordinates: curve.coordinates.iter().enumerate().map(widened).collect(), ..curve.clone() }
    }

    pub fn along(&mut self, node: Node, curve: &Curve) -> Node {
        let place = |study: &mut Self, old, new| match *study.expr(old) {
            Expr::Var(index) => curve.coordinates[index],
            Expr::Call(..) if curve.stepped => study.without_turns(new),
            _ => new,
        };
        self.rewrite(&[node], place)[0]
    }

    /// A sine or cosine with the whole turns that each step of s adds taken out of its argument.
    fn without_turns(&mut self, wave: Node) -> Node {
        let Expr::Call(func @ (Func::Sin | Func::Cos), argument) = *self.expr(wave) else { return wave };
        let (argument, parameter, index) = (self.expanded(argument), self.parameter(), self.dim());
        let graph = self.graph();
        let (speed, half_turn) = (graph.derivative(argument, index), graph.pi());
        let half_turns = graph.div(speed, half_turn);
        if !graph.rational(half_turns).is_some_and(|count| (count * ratio(1, 2)).is_int()) {
            return wave;
        }
        let turns = graph.mul(speed, parameter);
        let phase = graph.sub(argument, turns);
        graph.call(func, phase)
    }

    /// `None` also where the formula is undefined on the curve.
    pub fn tail_along(&mut self, node: Node, curve: &Curve) -> Option<Tail> {
        let restricted = self.along(node, curve);
        let graph = &self.problem.graph;
        let is_defined =
            graph.reachable(&[restricted]).into_iter().all(|below| graph.value(below).is_none_or(f64::is_finite));
        is_defined.then(|| self.tail(restricted))?
    }

    /// The value at `s` of a formula in the parameter.
    fn at(&self, node: Node, s: f64) -> f64 {
        self.problem.graph.evaluate(node, &vec![s; self.dim() + 1])
    }

    pub fn point_on(&self, curve: &Curve, s: f64) -> Vec<f64> {
        let parameters = vec![s; self.dim() + 1];
        curve.coordinates.iter().map(|&coordinate| self.problem.graph.evaluate(coordinate, &parameters)).collect()
    }

    fn spell(&self, curve: &Curve) -> Vec<String> {
        let name = if self.problem.names.iter().any(|name| name == "s") { "s'" } else { "s" };
        let names: Vec<String> = self.problem.names.iter().cloned().chain([name.into()]).collect();
        curve.coordinates.iter().map(|&coordinate| self.problem.graph.show(coordinate, &names)).collect()
    }

    /// As in "as s → ∞ with x = s, y = 0".
    pub fn describe(&self, curve: &Curve) -> String {
        let steps = if curve.stepped { " in whole steps" } else { "" };
        format!("as s → ∞{steps} with {}", list_coordinates(&self.problem.names, &self.spell(curve)))
    }

    /// Three values of a formula along the curve, from where on they show its trend.
    pub fn witness(&mut self, quantity: &str, node: Node, curve: &Curve) -> Witness {
        let restricted = self.along(node, curve);
        let (falls, restricted) = (self.tail(restricted).is_some_and(|tail| tail.falls()), self.expanded(restricted));
        let shows_trend = |places: &[f64; 3]| {
            let [a, b, c] = places.map(|s| self.at(restricted, s));
            c.is_finite() && (!falls || a < 0.0 && b < a && c < b)
        };
        let steps = [
            [10.0, 100.0, 1000.0],
            [2.0, 4.0, 8.0],
            [4.0, 6.0, 8.0],
            [10.0, 15.0, 20.0],
            [20.0, 30.0, 40.0],
            [1.0, 2.0, 3.0],
            [1.0, 1.25, 1.5],
        ];
        let far = (2..100).map(|power| [0, 1, 2].map(|step| 10_f64.powi(power + step)));
        let places = steps.into_iter().chain(far).find(shows_trend).unwrap_or(steps[0]);
        let sample = |s| Sample { s: Some(s), point: self.point_on(curve, s), value: self.at(restricted, s) };
        Witness { quantity: quantity.into(), curve: Some(self.spell(curve)), samples: places.map(sample).into() }
    }
}
