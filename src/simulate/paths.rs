//! Sample paths at a few times.

/// At each frame of each path: the time, the state, the control, and the logarithm of the free process's density
/// over the simulated one's up to then. Angles are not wrapped, so a path shows how often it went round.
#[derive(Clone, Debug, Default)]
pub struct Paths {
    pub(super) dim: usize,
    pub(super) times: Vec<f64>,
    pub(super) data: Vec<f64>,
}

impl Paths {
    pub fn len(&self) -> usize {
        self.data.len().checked_div(self.times.len() * self.columns()).unwrap_or(0)
    }

    pub fn is_empty(&self) -> bool {
        self.data.is_empty()
    }

    pub fn times(&self) -> &[f64] {
        &self.times
    }

    pub fn state(&self, path: usize, frame: usize) -> &[f64] {
        &self.row(path, frame)[1..][..self.dim]
    }

    pub fn control(&self, path: usize, frame: usize) -> &[f64] {
        &self.row(path, frame)[1 + self.dim..][..self.dim]
    }

    /// With weights exp of this, an average over the paths up to `frame` is one over the free process.
    pub fn log_weight(&self, path: usize, frame: usize) -> f64 {
        self.row(path, frame)[1 + 2 * self.dim]
    }

    /// How many numbers there are at a frame.
    pub fn columns(&self) -> usize {
        columns(self.dim)
    }

    /// Every number, by path, frame and column.
    pub fn data(&self) -> &[f64] {
        &self.data
    }

    fn row(&self, path: usize, frame: usize) -> &[f64] {
        &self.data[(path * self.times.len() + frame) * self.columns()..][..self.columns()]
    }
}

pub(super) fn columns(dim: usize) -> usize {
    2 * dim + 2
}
