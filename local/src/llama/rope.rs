//! Rotary position embedding (RoPE), which is how attention knows where tokens stand.
//!
//! The dimensions of a head are taken in pairs, and each pair is rotated by an angle that grows
//! with the token's position. The product of a query and a key then depends on how far apart their
//! tokens are, and not on where in the sequence they stand.

use std::f64::consts::TAU;

use super::config::{Config, RopeScaling};

/// The rotations for one position, one for each pair of dimensions.
#[derive(Clone)]
pub(super) struct Angles(Vec<Angle>);

#[derive(Clone)]
struct Angle {
    sin: f32,
    cos: f32,
}

/// How many radians each pair of dimensions turns from one token to the next.
pub(super) struct Rope(Vec<f64>);

impl Rope {
    /// The first pair turns by one radian for each token, and each later pair more slowly.
    pub(super) fn new(config: &Config) -> Self {
        let pairs = config.head_dim() / 2;
        let mut speeds = Vec::with_capacity(pairs);
        for pair in 0..pairs {
            let speed = config.rope_theta().powf(-(pair as f64) / pairs as f64);
            speeds.push(match &config.scaling {
                Some(scaling) => scaled(speed, scaling),
                None => speed / config.rope_divisors.get(pair).unwrap_or(&1.0),
            });
        }
        Self(speeds)
    }

    pub(super) fn at(&self, position: usize) -> Angles {
        let mut angles = Vec::with_capacity(self.0.len());
        for speed in &self.0 {
            let (sin, cos) = (position as f64 * speed).sin_cos();
            angles.push(Angle {
                sin: sin as f32,
                cos: cos as f32,
            });
        }
        Angles(angles)
    }
}

/// Llama 3 stretches its context by slowing the pairs that turned only a few times in the context
/// of its first training. Those that turned often stay, and those between are blended.
fn scaled(speed: f64, scaling: &RopeScaling) -> f64 {
    let turns = scaling.original_max_position_embeddings * speed / TAU;
    let span = scaling.high_freq_factor - scaling.low_freq_factor;
    let kept = ((turns - scaling.low_freq_factor) / span).clamp(0.0, 1.0);
    speed * (kept + (1.0 - kept) / scaling.factor)
}

/// Rotates every head of each token's row by that token's angles.
///
/// As safetensors checkpoints lay a head out, its first half pairs with its second.
pub(super) fn rotate(rows: &mut [f32], of_each_token: &[Angles]) {
    let width = rows.len() / of_each_token.len();
    for (row, Angles(angles)) in rows.chunks_mut(width).zip(of_each_token) {
        for head in row.chunks_mut(2 * angles.len()) {
            let (xs, ys) = head.split_at_mut(angles.len());
            for ((x, y), Angle { sin, cos }) in xs.iter_mut().zip(ys).zip(angles) {
                let rotated_x = *x * cos - *y * sin;
                let rotated_y = *x * sin + *y * cos;
                *x = rotated_x;
                *y = rotated_y;
            }
        }
    }
}
