//! One request from prompt to reply.

use std::sync::Arc;
use std::time::Instant;

use llguidance::Matcher;
use llguidance::toktrie::{SimpleVob, TokEnv};
use reach_shared::model::message::{ModelReply, ModelRequest};
use reach_shared::model::text_calls;

use crate::caller::Caller;
use crate::chat::grammar::Grammars;
use crate::chat::prefixes::{Disk, Memory};
use crate::chat::reply;
use crate::chat::vocabulary::Vocabulary;
use crate::error::{Error, Result};
use crate::llama::forward::Llama;
use crate::llama::sequence::Kv;

/// At or below this temperature the likeliest token is always picked.
const GREEDY: f64 = 0.1;

pub(crate) struct Engine {
    pub llama: Llama,
    pub vocabulary: Arc<Vocabulary>,
    grammars: Grammars,
    memory: Memory,
    disk: Disk,
}

impl Engine {
    pub(crate) fn new(
        llama: Llama,
        vocabulary: Vocabulary,
        memory: Memory,
        disk: Disk,
    ) -> Result<Self> {
        let vocabulary = Arc::new(vocabulary);
        let grammars = Grammars::new(&(vocabulary.clone() as TokEnv))?;
        Ok(Self {
            llama,
            vocabulary,
            grammars,
            memory,
            disk,
        })
    }

    pub(crate) fn complete(
        &mut self,
        request: &ModelRequest,
        temperature: f64,
        max_tokens: usize,
        caller: &Caller,
    ) -> Result<ModelReply> {
        let first = self.reply(request, true, temperature, max_tokens, caller)?;
        if !reply::only_repeats(request, &first) {
            return Ok(first);
        }
        let mut answer = self.reply(request, false, temperature, max_tokens, caller)?;
        answer.usage.output_tokens += first.usage.output_tokens;
        Ok(answer)
    }

    fn reply(
        &mut self,
        request: &ModelRequest,
        may_call: bool,
        temperature: f64,
        max_tokens: usize,
        caller: &Caller,
    ) -> Result<ModelReply> {
        let started = Instant::now();
        let mut tokens = self.vocabulary.opening.clone();
        self.vocabulary
            .push_turns(&text_calls::fixed_turns(request), &mut tokens)?;
        let fixed = tokens.len();
        self.vocabulary
            .push_turns(&text_calls::run_turns(request), &mut tokens)?;
        self.vocabulary.open_turn("assistant", "", &mut tokens)?;
        let limit = self.llama.config.max_position_embeddings;
        if tokens.len() >= limit {
            return Err(Error::ContextOverflow {
                tokens: tokens.len(),
                limit,
            });
        }
        let max_tokens = max_tokens.min(limit - tokens.len());
        let matcher = self.grammars.matcher(request, may_call)?;

        let mut kv = self.recall(&tokens, fixed);
        let cached = kv.tokens.len();
        let mut prompt_time = started.elapsed();
        let outcome = self
            .read_prompt(&mut kv, &tokens, fixed, caller)
            .and_then(|state| {
                prompt_time = started.elapsed();
                self.generate(&mut kv, state, matcher, temperature, max_tokens, caller)
            });
        // Even after a timeout, so that the retry starts further on.
        self.memory.keep(kv);
        let (generated, cut) = outcome?;
        tracing::debug!(
            prompt_tokens = tokens.len(),
            cached_tokens = cached,
            generated_tokens = generated.len(),
            prompt_ms = prompt_time.as_millis(),
            generate_ms = (started.elapsed() - prompt_time).as_millis(),
            "the local model replied"
        );
        let reply = reply::parse_reply(request, &self.vocabulary.text(&generated), cut);
        Ok(reply.with_usage(tokens.len() as u64, generated.len() as u64))
    }

    /// The longest computed prefix of `tokens`, short of the last one, whose hidden state is needed.
    pub(crate) fn recall(&self, tokens: &[u32], fixed: usize) -> Kv {
        let empty = || Kv::new(&self.llama.config);
        let kv = self
            .memory
            .longest(&tokens[..tokens.len() - 1])
            .unwrap_or_else(empty);
        if kv.tokens.len() >= fixed {
            kv
        } else {
            self.disk.load(&tokens[..fixed], empty()).unwrap_or(kv)
        }
    }

    fn read_prompt(
        &self,
        kv: &mut Kv,
        tokens: &[u32],
        fixed: usize,
        caller: &Caller,
    ) -> Result<Vec<f32>> {
        self.llama
            .feed(kv, &tokens[kv.tokens.len().min(fixed)..fixed], caller)?;
        // What follows the fixed tokens is a customer's, and never reaches the disk.
        if fixed > 0 && !self.disk.touch(&tokens[..fixed]) {
            self.disk.save(&kv.prefix(fixed));
        }
        self.llama.feed(kv, &tokens[kv.tokens.len()..], caller)
    }

    /// Returns the reply's tokens, and whether it was cut short.
    fn generate(
        &self,
        kv: &mut Kv,
        mut state: Vec<f32>,
        mut matcher: Matcher,
        temperature: f64,
        max_tokens: usize,
        caller: &Caller,
    ) -> Result<(Vec<u32>, bool)> {
        let mut random = fastrand::Rng::new();
        let (mut reply, mut fed) = (Vec::new(), 0);
        loop {
            // Text that the grammar forces is read in one batch with the token before it.
            reply.extend(matcher.consume_ff_tokens());
            if let Some(error) = matcher.get_error() {
                return Err(Error::Internal(error));
            }
            if matcher.is_stopped() && reply.len() <= max_tokens {
                return Ok((reply, false));
            }
            if reply.len() >= max_tokens {
                reply.truncate(max_tokens);
                return Ok((reply, true));
            }
            if fed < reply.len() {
                state = self.llama.feed(kv, &reply[fed..], caller)?;
                fed = reply.len();
            }
            let allowed = matcher.compute_mask_or_eos().map_err(Error::internal)?;
            let token = pick(
                &self.llama.logits(&state)?,
                &allowed,
                temperature,
                &mut random,
            )?;
            if token == self.vocabulary.end {
                return Ok((reply, false));
            }
            matcher.consume_token(token).map_err(Error::internal)?;
            reply.push(token);
        }
    }
}

pub(crate) fn pick(
    logits: &[f32],
    allowed: &SimpleVob,
    temperature: f64,
    random: &mut fastrand::Rng,
) -> Result<u32> {
    let mut score = |logit: f32| {
        // The largest logit after adding Gumbel noise is a sample from the softmax.
        let noise = if temperature > GREEDY {
            -temperature * (-random.f64().ln()).ln()
        } else {
            0.0
        };
        f64::from(logit) + noise
    };
    let scored = (0..)
        .zip(logits)
        .filter(|(token, _)| allowed.is_allowed(*token));
    let best = scored
        .map(|(token, &logit)| (token, score(logit)))
        .max_by(|a, b| a.1.total_cmp(&b.1));
    best.map(|(token, _)| token)
        .ok_or_else(|| Error::internal("the grammar allows no token"))
}
