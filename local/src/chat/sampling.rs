//! Picks the next token from the model's scores.

use llguidance::toktrie::SimpleVob;

use crate::error::{Error, Result};

/// At or below this temperature the likeliest token is always picked.
const GREEDY_TEMPERATURE: f64 = 0.1;

/// How the tokens of one reply are picked, and how many.
#[derive(Clone, Copy)]
pub(crate) struct Sampling {
    pub temperature: f64,
    pub max_tokens: usize,
}

/// Draws one of the `allowed` tokens from the softmax of their logits at this temperature.
///
/// The largest logit after adding Gumbel noise is such a draw, so no softmax is computed.
pub(crate) fn pick(
    logits: &[f32],
    allowed: &SimpleVob,
    temperature: f64,
    random: &mut fastrand::Rng,
) -> Result<u32> {
    let mut best_token = None;
    let mut best_score = f64::NEG_INFINITY;
    for (token, &logit) in (0..).zip(logits) {
        if !allowed.is_allowed(token) {
            continue;
        }
        let score = f64::from(logit) + noise(temperature, random);
        if best_token.is_none() || score.total_cmp(&best_score).is_ge() {
            best_token = Some(token);
            best_score = score;
        }
    }
    best_token.ok_or_else(|| Error::internal("the grammar allows no token"))
}

/// Gumbel noise that is scaled by the temperature, or none at a greedy one.
fn noise(temperature: f64, random: &mut fastrand::Rng) -> f64 {
    if temperature > GREEDY_TEMPERATURE {
        -temperature * (-random.f64().ln()).ln()
    } else {
        0.0
    }
}
