//! A model's sizes, from its `config.json`.

use std::f64::consts::TAU;

use hip::Device;
use serde_json::{Value, json};

use super::{Result, ensure};

#[derive(Clone)]
pub(crate) struct Config {
    pub(crate) layers: usize,
    pub(crate) hidden: usize,
    /// The width between the two products of a layer's MLP.
    pub(crate) inner: usize,
    pub(crate) heads: usize,
    pub(crate) kv_heads: usize,
    /// The numbers in one head.
    pub(crate) head: usize,
    pub(crate) vocabulary: usize,
    pub(crate) max_context: usize,
    pub(crate) epsilon: f64,
    /// Whether the embedding table also turns the result into logits.
    pub(crate) tied: bool,
    pub(crate) end_tokens: Vec<u64>,
    /// The angle by which each pair of a head turns from one position to the next.
    frequencies: Vec<f64>,
}

impl Config {
    pub(crate) fn new(json: &Value) -> Result<Self> {
        let kind = &json["model_type"];
        ensure!(
            kind == "llama",
            "the model's architecture is {kind}, and only \"llama\" runs here"
        );
        for (name, only) in [
            ("hidden_act", json!("silu")),
            ("attention_bias", json!(false)),
            ("mlp_bias", json!(false)),
        ] {
            let given = json.get(name).unwrap_or(&only);
            ensure!(
                *given == only,
                "the model's {name} is {given}, and only {only} runs here"
            );
        }
        let size_or = |name: &str, default: usize| {
            let given = json.get(name).filter(|given| !given.is_null());
            match given.map_or(Some(default as u64), Value::as_u64) {
                Some(size @ 1..=0x100_0000) => Ok(size as usize),
                _ => Err(format!(
                    "the model's {name} is {}, not 1 to 2^24",
                    json[name]
                )),
            }
        };
        let size = |name| size_or(name, 0);
        let (hidden, heads) = (size("hidden_size")?, size("num_attention_heads")?);
        let kv_heads = size_or("num_key_value_heads", heads)?;
        let head = size_or("head_dim", hidden / heads)?;
        ensure!(
            heads % kv_heads == 0,
            "the model's {heads} heads cannot share {kv_heads} keys"
        );
        ensure!(
            head % 8 == 0 && head <= 256,
            "the model's head_dim is {head}, not a multiple of 8 up to 256"
        );
        let ends = match &json["eos_token_id"] {
            Value::Array(several) => several,
            one => std::slice::from_ref(one),
        };
        Ok(Self {
            layers: size("num_hidden_layers")?,
            hidden,
            inner: size("intermediate_size")?,
            heads,
            kv_heads,
            head,
            vocabulary: size("vocab_size")?,
            max_context: size_or("max_position_embeddings", 2048)?,
            epsilon: json["rms_norm_eps"].as_f64().unwrap_or(1e-6),
            tied: json["tie_word_embeddings"] == true,
            end_tokens: ends.iter().filter_map(Value::as_u64).collect(),
            frequencies: frequencies(json, head)?,
        })
    }

    /// The sizes of a well-known model with a short context, for `--bench`.
    pub(crate) fn of_shape(name: &str) -> Result<Self> {
        let sizes = match &*name.to_uppercase() {
            "TINY" => [2, 64, 128, 4, 2, 256, 32],
            "135M" => [30, 576, 1536, 9, 3, 49_152, 512],
            "8B" => [32, 4096, 14_336, 32, 8, 128_256, 512],
            _ => Err(format!("there is no shape {name:?}, only tiny, 135M, 8B"))?,
        };
        let [layers, hidden, inner, heads, kv_heads, vocabulary, context] = sizes;
        Self::new(&json!({
            "model_type": "llama", "num_hidden_layers": layers, "hidden_size": hidden,
            "intermediate_size": inner, "num_attention_heads": heads, "num_key_value_heads": kv_heads,
            "vocab_size": vocabulary, "max_position_embeddings": context,
            "tie_word_embeddings": !name.eq_ignore_ascii_case("8B"),
        }))
    }

    /// The width of all query heads together.
    pub(crate) fn queries(&self) -> usize {
        self.heads * self.head
    }

    /// The width of all key heads together, and so of the values.
    pub(crate) fn keys(&self) -> usize {
        self.kv_heads * self.head
    }

    pub(crate) fn qkv(&self) -> usize {
        self.queries() + 2 * self.keys()
    }

    /// The cosine and sine by which each pair of a head is turned at each position.
    pub(crate) fn turns(&self, context: usize) -> Vec<[f32; 2]> {
        let at = |position| self.frequencies.iter().map(move |f| position as f64 * f);
        let turn = |angle: f64| [angle.cos() as f32, angle.sin() as f32];
        (0..context).flat_map(at).map(turn).collect()
    }

    /// Checks that the weights, and the keys and values of `context` tokens, fit the device.
    pub(crate) fn require_room(&self, device: Device, context: usize) -> Result<()> {
        let weights = (self.qkv() + self.queries() + 3 * self.inner) * self.hidden;
        let layer = weights + 2 * self.keys() * context;
        let tables = if self.tied { 1 } else { 2 } * self.vocabulary * self.hidden;
        let needed = 2e-9 * (self.layers as f64 * layer as f64 + tables as f64);
        let free = 1e-9 * device.memory_info()?.free as f64;
        ensure!(
            needed <= free,
            "the model needs {needed:.2} GB for {context} tokens, but {device} has {free:.2} GB free"
        );
        Ok(())
    }
}

fn frequencies(json: &Value, head: usize) -> Result<Vec<f64>> {
    // Transformers 5 gathers under one name what was under two.
    let rope = match &json["rope_parameters"] {
        Value::Null => &json["rope_scaling"],
        gathered => gathered,
    };
    let theta = rope["rope_theta"].as_f64().or(json["rope_theta"].as_f64());
    let plain = (0..head / 2).map(|i| theta.unwrap_or(1e4).powf(-2.0 * i as f64 / head as f64));
    let kind = rope["rope_type"].as_str().or(rope["type"].as_str());
    let Some(kind) = kind.filter(|&kind| kind != "default") else {
        return Ok(plain.collect());
    };
    ensure!(
        kind == "llama3",
        "the model's rope scaling is {kind:?}, and only \"llama3\" runs here"
    );
    // Llama 3 slows its long waves down, to reach a longer context.
    let number = |name| {
        rope[name]
            .as_f64()
            .ok_or(format!("the model's rope scaling has no {name}"))
    };
    let (factor, original) = (
        number("factor")?,
        number("original_max_position_embeddings")?,
    );
    let (low, high) = (number("low_freq_factor")?, number("high_freq_factor")?);
    let slowed = |frequency: f64| {
        let kept = ((original * frequency / TAU - low) / (high - low)).clamp(0.0, 1.0);
        frequency * (kept + (1.0 - kept) / factor)
    };
    Ok(plain.map(slowed).collect())
}
