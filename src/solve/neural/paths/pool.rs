//! The points that paths have visited, from which training draws.

use rand::Rng;
use rand::seq::SliceRandom;

use super::{Crowd, Role};
use crate::numeric::random::Stream;
use crate::solve::neural::network::{LANES, Points, Row, row};

/// Points one after another: the time left, a weight, and the state.
#[derive(Clone, Default)]
pub struct Cloud(pub Vec<f64>);

/// How many times its share of points the place with the largest residual may get.
pub const MOST_EMPHASIS: f64 = 16.0;
const LEAST_EMPHASIS: f64 = 0.35;

/// A step of a path, noted with the chance `MOST_EMPHASIS * share`.
pub struct Visit {
    pub lane: usize,
    /// As in a [`Cloud`].
    pub point: Vec<f64>,
    pub residual: f64,
    /// The chance of keeping the point if its residual is ordinary.
    pub share: f64,
}

/// A weakened control can let a path run away. Its points would draw the model's units far from where they matter.
pub fn drop_runaways(visits: &mut Vec<Visit>, lost: &[bool; LANES]) {
    visits.retain(|visit| !lost[visit.lane]);
    let mut sizes: Vec<f64> = visits.iter().map(|visit| visit.residual.abs()).collect();
    let place = sizes.len() * 3 / 4;
    if place > 0 {
        let usual = *sizes.select_nth_unstable_by(place, f64::total_cmp).1;
        visits.retain(|visit| visit.residual.abs() <= 1e3 * usual);
    }
}

impl Cloud {
    /// Keeps more of the visits where the residual is large, with less weight each. Most of the loss lies in thin
    /// regions, such as a ridge between two routes, which even sampling would leave with a handful of points.
    pub fn keep(&mut self, visits: Vec<Visit>, path_weights: &Row, random: &mut Stream) {
        let noted = |visit: &Visit| (MOST_EMPHASIS * visit.share).min(1.0);
        let mean = |of: &dyn Fn(&Visit) -> f64| {
            let add = |sum: (f64, f64), visit: &Visit| {
                (sum.0 + of(visit) * visit.share / noted(visit), sum.1 + visit.share / noted(visit))
            };
            let (sum, total) = visits.iter().fold((0.0, 0.0), add);
            sum / total
        };
        let centre = mean(&|visit| visit.residual);
        let size = |visit: &Visit| (visit.residual - centre).abs() + 1e-300;
        let typical = mean(&size);
        for mut visit in visits {
            let emphasis = (LEAST_EMPHASIS + (1.0 - LEAST_EMPHASIS) * size(&visit) / typical).min(MOST_EMPHASIS);
            let chance = (emphasis * visit.share).min(1.0);
            if random.gen_range(0.0..1.0) * noted(&visit) < chance {
                visit.point[1] *= path_weights[visit.lane] * visit.share / chance;
                self.0.extend(visit.point);
            }
        }
    }
}

/// Points of one role.
#[derive(Clone)]
pub struct Draw {
    pub role: Role,
    pub points: Points,
    pub weights: Row,
}

#[derive(Clone, Default)]
pub struct Pool {
    width: usize,
    /// For each role, in random order.
    clouds: [Cloud; Role::ALL.len()],
    /// How many points of each role have been drawn. Draws go round, so that the next ones are fresh.
    drawn: [usize; Role::ALL.len()],
}

impl Pool {
    pub fn new(crowds: &[Crowd], random: &mut Stream) -> Self {
        let width = 2 + crowds[0].state.len();
        let cloud = |role: Role| {
            let own = crowds.iter().filter(|crowd| crowd.role == role);
            let mut points: Vec<&[f64]> = own.flat_map(|crowd| crowd.cloud.0.chunks(width)).collect();
            points.shuffle(random);
            Cloud(points.concat())
        };
        Pool { width, clouds: Role::ALL.map(cloud), drawn: Default::default() }
    }

    pub fn count(&self, role: Role) -> usize {
        self.clouds[role as usize].0.len() / self.width.max(1)
    }

    fn point(&self, role: Role, index: usize) -> &[f64] {
        &self.clouds[role as usize].0[index % self.count(role) * self.width..][..self.width]
    }

    fn gather(&self, role: Role, indices: [usize; LANES]) -> Draw {
        let points = indices.map(|index| self.point(role, index));
        let column = |column: usize| row(|lane| points[lane][column]);
        Draw {
            role,
            points: Points { state: (2..self.width).map(column).collect(), left: column(0) },
            weights: column(1),
        }
    }

    /// The next points of one role, which must have some.
    pub fn next(&mut self, role: Role) -> Draw {
        self.drawn[role as usize] += LANES;
        self.gather(role, std::array::from_fn(|lane| self.drawn[role as usize] + lane))
    }

    /// About `count` fresh points, of each role by its share, mixed evenly.
    pub fn draw(&mut self, count: usize) -> Vec<Draw> {
        let mut places: Vec<(f64, Role)> = Vec::new();
        for role in Role::ALL.into_iter().filter(|&role| self.count(role) > 0) {
            let draws = (role.share() * count as f64 / LANES as f64).ceil();
            places.extend((0..draws as usize).map(|index| (index as f64 / draws, role)));
        }
        places.sort_by(|a, b| a.0.total_cmp(&b.0));
        places.into_iter().map(|(_, role)| self.next(role)).collect()
    }

    /// Random states from which paths can go on, taken in turn from those of `roles` that have any.
    pub fn states(&self, roles: &[Role], random: &mut Stream) -> Option<Vec<Row>> {
        let roles: Vec<Role> = roles.iter().copied().filter(|&role| self.count(role) > 0).collect();
        roles.first()?;
        let points: Vec<&[f64]> =
            roles.iter().cycle().take(LANES).map(|&role| self.point(role, random.r#gen::<u32>() as usize)).collect();
        Some((2..self.width).map(|column| row(|lane| points[lane][column])).collect())
    }
}
