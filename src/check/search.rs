//! Proposes curves along which a formula may fail to grow. Nothing here proves anything: each is then followed exactly.

use super::curve::Curve;
use super::linear::{Echelon, Row};
use super::study::Study;
use super::tail::Tail;
use crate::kernel::Kernel;
use crate::numeric::Batch;
use crate::numeric::random::{normal, stream};
use crate::symbolic::rational::{ratio, to_f64};
use crate::symbolic::{Expr, Func, Node, Rational};
use faer::{Mat, Side};

/// The most rays that are followed exactly, and the size of formula from which on fewer are.
const MOST_RAYS: usize = 24;
const LARGE_FORMULA: usize = 4000;
const RADII: [f64; 5] = [1e1, 1e3, 1e6, 1e12, 1e24];
const MOST_ELIMINATION: usize = 60_000;

pub struct Escape {
    pub curve: Curve,
    pub tail: Tail,
}

impl Study {
    /// Curves in `variables` on which `node` is proved to stay bounded above, until one that `is_enough`.
    pub fn escapes(
        &mut self,
        node: Node,
        variables: &[usize],
        mut is_enough: impl FnMut(&mut Self, &Escape) -> bool,
    ) -> Vec<Escape> {
        let free: Vec<usize> = variables.iter().copied().filter(|&variable| self.is_free(variable)).collect();
        let mut found: Vec<Escape> = Vec::new();
        for propose in [Self::structural_rays, Self::screened_rays, Self::valleys, Self::ripples]
            .into_iter()
            .filter(|_| !free.is_empty())
        {
            for curve in propose(self, node, &free) {
                let is_new = found.iter().all(|escape| escape.curve != curve);
                if is_new && let Some(tail) = self.tail_along(node, &curve).filter(Tail::is_bounded_above) {
                    found.push(Escape { curve, tail });
                    if is_enough(self, &found[found.len() - 1]) {
                        return found;
                    }
                }
            }
        }
        found
    }

    /// The origin, unless the formula is undefined there, a point that is special in no way, and the far side of each
    /// circle.
    fn bases(&mut self, node: Node) -> Vec<Vec<f64>> {
        let used = self.problem.graph.variables(node);
        let mut generic = vec![0.0; self.dim()];
        let sample = self.sample(0);
        used.into_iter().for_each(|variable| generic[variable] = sample[variable]);
        let mut bases = vec![vec![0.0; self.dim()], generic];
        let opposite: Vec<f64> = self.periods.iter().map(|period| period.unwrap_or(0.0) / 2.0).collect();
        bases.extend((opposite != bases[0]).then_some(opposite));
        bases.retain(|base| self.problem.graph.evaluate(node, base).is_finite());
        bases
    }

    /// Along all coordinates at once, and along what the linear forms of the formula do not see.
    fn structural_rays(&mut self, node: Node, free: &[usize]) -> Vec<Curve> {
        let unused = self.problem.graph.variables(node);
        let unused = free.iter().find(|variable| unused.binary_search(variable).is_err());
        let mut directions: Vec<Row> = unused.map(|&variable| Row::from([(variable, 1.into())])).into_iter().collect();
        directions.push(free.iter().map(|&variable| (variable, 1.into())).collect());
        let mut forms = Vec::new();
        for product in self.problem.graph.reachable(&[node]) {
            match &*self.problem.graph.shared(product) {
                Expr::Product(factors) => forms.extend(factors.iter().map(|(base, power)| (to_f64(power), *base))),
                &Expr::Call(_, argument) => forms.push((0.0, argument)),
                _ => {}
            }
        }
        forms.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut lists = vec![forms.into_iter().map(|(_, form)| form).collect::<Vec<_>>()];
        if self.degree(node) == Some(2) {
            lists.push(self.graph().gradient(node).into_iter().map(|(_, slope)| slope).collect());
        }
        directions.extend(lists.iter().filter_map(|forms| self.unseen_direction(forms, free)).collect::<Vec<_>>());
        let (bases, mut rays) = (self.bases(node), Vec::new());
        for (base, direction) in bases.iter().flat_map(|base| directions.iter().map(move |direction| (base, direction)))
        {
            for sign in [1, -1] {
                let mut speeds = vec![Node::ZERO; self.dim()];
                direction
                    .iter()
                    .for_each(|(&i, speed)| speeds[i] = self.graph().constant(speed * Rational::from(sign)));
                rays.push(self.ray(base, &speeds));
            }
        }
        rays
    }

    /// A direction along which as many of the forms as possible are constant, the earliest first.
    fn unseen_direction(&mut self, forms: &[Node], free: &[usize]) -> Option<Row> {
        let mut echelon = Echelon::new(MOST_ELIMINATION);
        for &form in forms {
            if echelon.rank() + 1 < free.len()
                && let Some(mut row) = self.slopes(form)
            {
                row.retain(|variable, _| free.binary_search(variable).is_ok());
                echelon.insert(row)?;
            }
        }
        echelon.null_vector(free)
    }

    /// Simple directions, and the lowest ones on large spheres, of which those that plainly grow are dropped.
    fn screened_rays(&mut self, node: Node, free: &[usize]) -> Vec<Curve> {
        let (dim, count) = (self.dim(), free.len());
        let spread = |speeds: &dyn Fn(usize) -> f64| {
            let mut direction = vec![0.0; dim];
            free.iter().enumerate().for_each(|(place, &variable)| direction[variable] = speeds(place));
            direction
        };
        let mut directions = Vec::new();
        for (axis, sign) in (0..count.min(128)).flat_map(|axis| [(axis, 1.0), (axis, -1.0)]) {
            directions.push(spread(&|place| if place == axis { sign } else { 0.0 }));
        }
        for step in 2..=3 {
            directions.extend((0..step).map(|phase| spread(&|place| if place % step == phase { 1.0 } else { 0.0 })));
        }
        let digits: &[f64] = if count <= 3 { &[0.0, 1.0, -1.0, 2.0, -2.0] } else { &[1.0, -1.0, 0.0] };
        for code in 1..if count <= 5 { digits.len().pow(count as u32) } else { 0 } {
            directions.push(spread(&|place| digits[code / digits.len().pow(place as u32) % digits.len()]));
        }
        let mut draws = stream(1, 0);
        let random = (0..32).map(|_| (0..count).map(|_| normal(&mut draws)).collect::<Vec<_>>());
        let mut starts: Vec<Vec<f64>> = random.map(|speeds| spread(&|place| speeds[place])).collect();
        starts.extend(self.lowest_mode(node, free).map(|mode| spread(&|place| mode[place])));
        let Some(base) = self.bases(node).into_iter().next() else { return Vec::new() };
        for radius in [30.0, 1e8] {
            for (_, lowest) in self.descend(node, free, &starts, radius) {
                let longest = lowest.iter().fold(0.0, |longest: f64, speed| longest.max(speed.abs()));
                let rounded = |(scale, grain): (f64, f64)| {
                    lowest.iter().map(|x| (x / longest * scale * grain).round() / grain + 0.0).collect()
                };
                directions.extend([(1.0, 1.0), (1.0, 10.0), (60.0, 1.0), (1.0, 1e4), (1.0, 1e9)].map(rounded));
            }
        }
        directions.retain(|direction| direction.iter().all(|x| x.is_finite()) && direction.iter().any(|&x| x != 0.0));
        let points = Batch::from_fn(dim, directions.len() * RADII.len(), |i, at| {
            base[i] + directions[at / RADII.len()][i] * RADII[at % RADII.len()]
        });
        let values = Kernel::interpreted(&self.problem.graph, &[node], dim).eval(&points);
        let mut suspects = Vec::new();
        for (direction, values) in directions.iter().zip(values.data().chunks(RADII.len())) {
            let known: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
            let grows = |pair: &[f64]| pair[1] == f64::INFINITY || pair[0] > 0.0 && pair[1] > 1.5 * pair[0];
            if !known[known.len().saturating_sub(3)..].windows(2).all(grows)
                && suspects.iter().all(|(_, other)| *other != direction)
            {
                suspects.push((known.last().is_none_or(|&last| last > -1e6), direction));
            }
        }
        suspects.sort_by_key(|(is_level, _)| *is_level);
        suspects.truncate(if self.problem.graph.reachable(&[node]).len() > LARGE_FORMULA { 4 } else { MOST_RAYS });
        let ray = |(_, direction): (bool, &Vec<f64>)| {
            let speeds: Vec<Node> = direction.iter().map(|&speed| self.graph().number(speed)).collect();
            self.ray(&base, &speeds)
        };
        suspects.into_iter().map(ray).collect()
    }

    /// For a quadratic, the direction of its least curvature.
    fn lowest_mode(&mut self, node: Node, free: &[usize]) -> Option<Vec<f64>> {
        (self.degree(node)? == 2 && free.len() <= 1000).then_some(())?;
        let mut hessian = Mat::<f64>::zeros(free.len(), free.len());
        for (powers, coefficient) in self.monomials(node)? {
            let place = |variable| free.binary_search(&variable).ok();
            match powers[..] {
                [(i, 2)] => hessian[(place(i)?, place(i)?)] = 2.0 * coefficient.middle(),
                [(i, _), (j, _)] => hessian[(place(j)?, place(i)?)] = coefficient.middle(),
                _ => {}
            }
        }
        Some(hessian.self_adjoint_eigen(Side::Lower).ok()?.U().col(0).iter().copied().collect())
    }

    /// Goes downhill on a sphere in `free` from the best few starts. Returns the values and the points reached.
    pub fn descend(&mut self, node: Node, free: &[usize], starts: &[Vec<f64>], radius: f64) -> Vec<(f64, Vec<f64>)> {
        const KEPT: usize = 4;
        const STEPS: usize = 16;
        let outputs: Vec<Node> =
            std::iter::once(node).chain(free.iter().map(|&i| self.graph().derivative(node, i))).collect();
        let kernel = Kernel::interpreted(&self.problem.graph, &outputs, self.dim());
        let length = |vector: &mut dyn Iterator<Item = f64>| vector.fold(0.0, f64::hypot);
        let visit = |mut points: Vec<Vec<f64>>| {
            for point in &mut points {
                let scale = radius / length(&mut free.iter().map(|&i| point[i]));
                free.iter().for_each(|&i| point[i] *= scale);
            }
            let values = kernel.eval(&Batch::from_points(self.dim(), &points));
            let visited = points.into_iter().enumerate().map(|(at, point)| (values.point(at), point));
            let mut visited: Vec<_> = visited.filter(|(values, _)| !values[0].is_nan()).collect();
            visited.sort_by(|a, b| a.0[0].total_cmp(&b.0[0]));
            visited
        };
        let descend = |mut best: (Vec<f64>, Vec<f64>)| {
            for _ in 0..if free.len() > 1 { 30 } else { 0 } {
                let (slopes, point) = (&best.0[1..], &best.1);
                let outward =
                    free.iter().zip(slopes).map(|(&i, slope)| point[i] * slope).sum::<f64>() / (radius * radius);
                let across: Vec<f64> = free.iter().zip(slopes).map(|(&i, slope)| slope - outward * point[i]).collect();
                let unit = radius / length(&mut across.iter().copied());
                let stepped = |step: usize| {
                    let mut next = point.clone();
                    free.iter()
                        .zip(&across)
                        .for_each(|(&i, slope)| next[i] -= slope * unit * 0.4_f64.powi(step as i32));
                    next
                };
                let Some(next) =
                    visit((0..STEPS).map(stepped).collect()).into_iter().next().filter(|next| next.0[0] < best.0[0])
                else {
                    break;
                };
                best = next;
            }
            (best.0[0], best.1)
        };
        visit(starts.to_vec()).into_iter().take(KEPT).map(descend).collect()
    }

    /// Curves on which the base of a power vanishes: one coordinate runs off, and one in which the base is linear follows.
    fn valleys(&mut self, node: Node, free: &[usize]) -> Vec<Curve> {
        let mut bases = Vec::new();
        for (term, _) in if free.len() <= 6 { self.terms(node) } else { Vec::new() } {
            if let Expr::Product(factors) = &*self.problem.graph.shared(term) {
                bases.extend(factors.iter().map(|(base, _)| *base).filter(|&base| self.degree(base) != Some(1)));
            }
        }
        let (parameter, mut curves) = (self.parameter(), Vec::new());
        for (&base, &follower) in
            bases.iter().take(8).flat_map(|base| free.iter().map(move |follower| (base, follower)))
        {
            let slope = self.graph().derivative(base, follower);
            if slope == Node::ZERO || self.graph().derivative(slope, follower) != Node::ZERO {
                continue;
            }
            for (&leader, way) in free
                .iter()
                .filter(|&&leader| leader != follower)
                .zip(std::iter::repeat([parameter, self.graph().neg(parameter)]))
            {
                for speed in way {
                    let mut curve =
                        Curve { coordinates: vec![Node::ZERO; self.dim()], direction: None, stepped: false };
                    curve.coordinates[leader] = speed;
                    let (offset, slope) = (self.along(base, &curve), self.along(slope, &curve));
                    let offset = self.graph().neg(offset);
                    curve.coordinates[follower] = self.graph().div(offset, slope);
                    curves.extend((slope != Node::ZERO).then_some(curve));
                }
            }
        }
        curves.truncate(4 * MOST_RAYS);
        curves
    }

    /// Points out along one axis at which a sine or cosine of a power of that coordinate is always in the same phase.
    fn ripples(&mut self, node: Node, free: &[usize]) -> Vec<Curve> {
        let mut steps = Vec::new();
        for wave in self.problem.graph.reachable(&[node]) {
            let Expr::Call(Func::Sin | Func::Cos, argument) = *self.expr(wave) else { continue };
            for (term, weight) in self.terms(argument) {
                if let ([variable], Some(degree)) = (&self.problem.graph.variables(term)[..], self.degree(term)) {
                    let step = (*variable, degree, self.graph().call(Func::Abs, weight));
                    steps
                        .extend((free.contains(variable) && steps.len() < 3 && !steps.contains(&step)).then_some(step));
                }
            }
        }
        let (parameter, dim, mut curves) = (self.parameter(), self.dim(), Vec::new());
        let graph = self.graph();
        for ((variable, degree, rate), eighths) in
            steps.into_iter().flat_map(|step| (0..8).map(move |eighths| (step, eighths)))
        {
            let (half_turns, half_turn) =
                (graph.combine([(parameter, 2.into()), (Node::ONE, ratio(eighths, 4))]), graph.pi());
            let power = graph.monomial([(half_turns, 1.into()), (half_turn, 1.into()), (rate, (-1).into())]);
            let place = graph.pow(power, ratio(1, degree.into()));
            for coordinate in [place, graph.neg(place)] {
                let mut coordinates = vec![Node::ZERO; dim];
                coordinates[variable] = coordinate;
                curves.push(Curve { coordinates, direction: None, stepped: true });
            }
        }
        curves
    }
}
