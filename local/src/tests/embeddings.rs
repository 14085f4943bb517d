//! The embedding model agrees with candle's BERT, which shares no code with ours.

use std::fs;

use candle_core::{DType, Device, Tensor};
use candle_nn::{VarBuilder, VarMap};
use candle_transformers::models::bert::BertModel;
use serde_json::json;
use tokenizers::Tokenizer;

use super::families::distance;
use super::tiny::Tiny;
use crate::encoder::Encoder;
use crate::files;

#[test]
fn a_vector_is_the_mean_of_candles_hidden_states() {
    // The second has sizes that are not whole blocks, and names that begin with `bert.`.
    for (width, activation, prefix) in [(64, "gelu", None), (40, "relu", Some("bert"))] {
        let tiny = Tiny::new();
        let folder = tiny.folder.path();
        let mut config = json!({
            "model_type": "bert", "vocab_size": 272, "hidden_size": width, "num_hidden_layers": 2,
            "num_attention_heads": 4, "intermediate_size": 3 * width, "hidden_act": activation,
            "hidden_dropout_prob": 0.1, "max_position_embeddings": 128, "type_vocab_size": 2,
            "initializer_range": 0.02, "layer_norm_eps": 1e-12, "pad_token_id": 0,
        });
        fs::write(folder.join(files::CONFIG), config.to_string()).unwrap();

        let weights = VarMap::new();
        let mut builder = VarBuilder::from_varmap(&weights, DType::F32, &Device::Cpu);
        if let Some(prefix) = prefix {
            builder = builder.pp(prefix);
        }
        let model =
            BertModel::load(builder, &serde_json::from_value(config.clone()).unwrap()).unwrap();
        for (name, tensor) in weights.data().lock().unwrap().iter() {
            let mut random = fastrand::Rng::with_seed(crc32fast::hash(name.as_bytes()).into());
            let centre = f32::from(name.ends_with("LayerNorm.weight"));
            let values = (0..tensor.elem_count()).map(|_| centre + (random.f32() - 0.5) / 2.0);
            let values = Tensor::from_vec(values.collect(), tensor.shape(), &Device::Cpu);
            tensor.set(&values.unwrap()).unwrap();
        }
        weights.save(folder.join(files::WEIGHTS)).unwrap();

        let encoder = Encoder::load(folder, &tiny.settings()).unwrap();
        let tokenizer = Tokenizer::from_file(folder.join(files::TOKENIZER)).unwrap();
        // A cache may be cleared under a running server.
        fs::remove_file(folder.join(files::WEIGHTS)).unwrap();
        for text in ["hi", &"Where is my kettle? ".repeat(5)] {
            let tokens = tokenizer.encode(text, true).unwrap();
            let batch = Tensor::new(tokens.get_ids(), &Device::Cpu).unwrap();
            let batch = batch.unsqueeze(0).unwrap();
            let states = model.forward(&batch, &batch.zeros_like().unwrap(), None);
            let mean = states.unwrap().squeeze(0).unwrap().mean(0).unwrap();
            let distance = distance(&encoder.embed(text).unwrap(), &mean.to_vec1().unwrap());
            assert!(distance < 0.03, "{distance} for {width} and {text}");
        }

        config["position_embedding_type"] = "relative_key".into();
        fs::write(folder.join(files::CONFIG), config.to_string()).unwrap();
        let refusal = Encoder::load(folder, &tiny.settings()).err().unwrap();
        assert!(refusal.to_string().contains("not absolute"));
    }
}
