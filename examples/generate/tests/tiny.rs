//! A tiny seeded model: its files, and what it computes, on the host in `f64`.

use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::fs;
use std::path::Path;

use hip::half::{bf16, f16};
use safetensors::{Dtype, tensor::TensorView};
use serde_json::{Value, json};
use testkit::Rng;

pub(crate) const VOCABULARY: usize = 1100;

pub(crate) struct Tiny {
    pub(crate) config: Value,
    /// Shapes and values, which every type of file holds exactly.
    pub(crate) tensors: BTreeMap<String, (Vec<usize>, Vec<f64>)>,
}

impl Tiny {
    /// No size is a multiple of a block, and a head does not fill its team of threads.
    pub(crate) fn odd() -> Self {
        Self::new(
            json!({ "hidden_size": 72, "num_attention_heads": 3, "num_key_value_heads": 1, "head_dim": 24 }),
        )
    }

    /// With Llama 3's heads and rope scaling, tied tables, and rows wider than a block.
    pub(crate) fn like_llama_3() -> Self {
        Self::new(json!({
            "hidden_size": 520, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 128,
            "num_hidden_layers": 1, "tie_word_embeddings": true,
            "rope_scaling": {
                "rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
                "original_max_position_embeddings": 32,
            },
        }))
    }

    fn new(sizes: Value) -> Self {
        let mut config = json!({
            "model_type": "llama", "num_hidden_layers": 2, "intermediate_size": 100, "vocab_size": VOCABULARY,
            "max_position_embeddings": 300, "rms_norm_eps": 1e-5, "rope_theta": 500.0,
        });
        config
            .as_object_mut()
            .unwrap()
            .extend(sizes.as_object().unwrap().clone());
        let mut tiny = Self {
            config,
            tensors: BTreeMap::new(),
        };
        let (hidden, inner) = (tiny.size("hidden_size"), tiny.size("intermediate_size"));
        let [queries, keys] = ["num_attention_heads", "num_key_value_heads"]
            .map(|heads| tiny.size(heads) * tiny.size("head_dim"));
        let mut shapes = vec![
            ("model.embed_tokens".to_owned(), vec![VOCABULARY, hidden]),
            ("model.norm".to_owned(), vec![hidden]),
        ];
        if tiny.config["tie_word_embeddings"] != true {
            shapes.push(("lm_head".to_owned(), vec![VOCABULARY, hidden]));
        }
        for layer in 0..tiny.size("num_hidden_layers") {
            let parts = [
                ("input_layernorm", vec![hidden]),
                ("self_attn.q_proj", vec![queries, hidden]),
                ("self_attn.k_proj", vec![keys, hidden]),
                ("self_attn.v_proj", vec![keys, hidden]),
                ("self_attn.o_proj", vec![hidden, queries]),
                ("post_attention_layernorm", vec![hidden]),
                ("mlp.gate_proj", vec![inner, hidden]),
                ("mlp.up_proj", vec![inner, hidden]),
                ("mlp.down_proj", vec![hidden, inner]),
            ];
            shapes
                .extend(parts.map(|(name, shape)| (format!("model.layers.{layer}.{name}"), shape)));
        }
        let mut rng = Rng::new(7);
        for (name, shape) in shapes {
            let (middle, reach) = match shape[..] {
                [_, columns] => (0.0, 2.0 / (columns as f64).sqrt()),
                _ => (1.0, 0.5),
            };
            let value = |_| {
                let value = middle + reach * (rng.below(255) as f64 / 127.0 - 1.0);
                bf16::from_f64(value).to_f64()
            };
            let values = (0..shape.iter().product()).map(value).collect();
            tiny.tensors
                .insert(format!("{name}.weight"), (shape, values));
        }
        tiny
    }

    fn size(&self, name: &str) -> usize {
        self.config[name].as_u64().unwrap() as usize
    }

    /// Writes the model with a shard of each type. Its tokenizer reads `w5` as token 5.
    pub(crate) fn save(&self, folder: &Path, shards: &[Dtype]) {
        let write = |name, json: &Value| fs::write(folder.join(name), json.to_string()).unwrap();
        write("config.json", &self.config);
        let words = BTreeMap::from_iter((0..VOCABULARY).map(|token| (format!("w{token}"), token)));
        write(
            "tokenizer.json",
            &json!({
                "added_tokens": [{
                    "id": VOCABULARY, "content": "<end>", "special": true,
                    "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
                }],
                "truncation": { "max_length": 4, "strategy": "LongestFirst", "stride": 0 },
                "pre_tokenizer": { "type": "WhitespaceSplit" },
                "model": { "type": "WordLevel", "vocab": words, "unk_token": "w0" },
            }),
        );
        let template = "{{ bos_token }} {{ messages[0]['content'] }}{% if add_generation_prompt %} w2{% endif %}";
        write(
            "tokenizer_config.json",
            &json!({ "chat_template": template, "bos_token": { "content": "w1" } }),
        );

        let mut index = BTreeMap::new();
        for (number, &dtype) in shards.iter().enumerate() {
            let file = if shards.len() == 1 {
                "model.safetensors".to_owned()
            } else {
                format!("part-{number}.safetensors")
            };
            let encode = |&value: &f64| match dtype {
                Dtype::BF16 => bf16::from_f64(value).to_le_bytes().to_vec(),
                Dtype::F16 => f16::from_f64(value).to_le_bytes().to_vec(),
                _ => (value as f32).to_le_bytes().to_vec(),
            };
            let own = self.tensors.iter().skip(number).step_by(shards.len());
            let own = Vec::from_iter(own.map(|(name, (shape, values))| {
                (name, shape, Vec::from_iter(values.iter().flat_map(encode)))
            }));
            index.extend(own.iter().map(|(name, ..)| (*name, file.clone())));
            let views = own.iter().map(|(name, shape, bytes)| {
                (name, TensorView::new(dtype, shape.to_vec(), bytes).unwrap())
            });
            safetensors::serialize_to_file(views, None, &folder.join(file)).unwrap();
        }
        if shards.len() > 1 {
            write(
                "model.safetensors.index.json",
                &json!({ "weight_map": index }),
            );
        }
    }

    fn weights(&self, name: &str) -> &[f64] {
        &self.tensors[&format!("{name}.weight")].1
    }

    fn project(&self, name: &str, x: &[f64]) -> Vec<f64> {
        let x = rounded(x);
        Vec::from_iter(self.weights(name).chunks(x.len()).map(|row| dot(row, &x)))
    }

    fn norm(&self, name: &str, x: &[f64]) -> Vec<f64> {
        let root = (dot(x, x) / x.len() as f64 + 1e-5).sqrt();
        Vec::from_iter(
            x.iter()
                .zip(self.weights(name))
                .map(|(x, weight)| x / root * weight),
        )
    }

    fn turned(&self, mut heads: Vec<f64>, position: usize) -> Vec<f64> {
        let half = self.size("head_dim") / 2;
        for (pair, head) in (0..heads.len())
            .step_by(2 * half)
            .flat_map(|head| (0..half).map(move |pair| (pair, head)))
        {
            let plain = 500f64.powf(-(pair as f64) / half as f64);
            let frequency = match TAU / plain {
                length if self.config["rope_scaling"].is_null() || length < 32.0 / 4.0 => plain,
                length if length > 32.0 => plain / 8.0,
                length => {
                    let smooth = (32.0 / length - 1.0) / 3.0;
                    (1.0 - smooth) * plain / 8.0 + smooth * plain
                }
            };
            let (sin, cos) = (position as f64 * frequency).sin_cos();
            let (a, b) = (heads[head + pair], heads[head + half + pair]);
            (heads[head + pair], heads[head + half + pair]) =
                (a * cos - b * sin, b * cos + a * sin);
        }
        heads
    }

    /// The logits after each token from number `from` on.
    pub(crate) fn logits(&self, tokens: &[u32], from: usize) -> Vec<Vec<f64>> {
        let (hidden, head) = (self.size("hidden_size"), self.size("head_dim"));
        let sharing = self.size("num_attention_heads") / self.size("num_key_value_heads");
        let table = self.weights("model.embed_tokens");
        let mut rows = Vec::from_iter(
            tokens
                .iter()
                .map(|&token| table[token as usize * hidden..][..hidden].to_vec()),
        );
        for layer in 0..self.size("num_hidden_layers") {
            let name = |part| format!("model.layers.{layer}.{part}");
            let (mut keys, mut values) = (Vec::new(), Vec::new());
            for (position, row) in rows.iter_mut().enumerate() {
                let x = self.norm(&name("input_layernorm"), row);
                let turned = |part| rounded(&self.turned(self.project(&name(part), &x), position));
                keys.push(turned("self_attn.k_proj"));
                values.push(rounded(&self.project(&name("self_attn.v_proj"), &x)));
                let queries = turned("self_attn.q_proj");
                let mut attended = Vec::new();
                for (number, query) in queries.chunks(head).enumerate() {
                    let at = number / sharing * head;
                    let weights = Vec::from_iter(
                        keys.iter()
                            .map(|key| (dot(query, &key[at..]) / (head as f64).sqrt()).exp()),
                    );
                    let total: f64 = weights.iter().sum();
                    let mean = |i| {
                        weights
                            .iter()
                            .zip(&values)
                            .map(|(weight, value)| weight * value[at + i])
                            .sum::<f64>()
                            / total
                    };
                    attended.extend((0..head).map(mean));
                }
                add(row, self.project(&name("self_attn.o_proj"), &attended));
                let x = self.norm(&name("post_attention_layernorm"), row);
                let (gate, up) = (
                    self.project(&name("mlp.gate_proj"), &x),
                    self.project(&name("mlp.up_proj"), &x),
                );
                let gated = Vec::from_iter(
                    gate.iter()
                        .zip(up)
                        .map(|(gate, up)| gate / (1.0 + (-gate).exp()) * up),
                );
                add(row, self.project(&name("mlp.down_proj"), &gated));
            }
        }
        let table = if self.config["tie_word_embeddings"] == true {
            "model.embed_tokens"
        } else {
            "lm_head"
        };
        Vec::from_iter(
            rows[from..]
                .iter()
                .map(|row| self.project(table, &self.norm("model.norm", row))),
        )
    }
}

/// The model keeps its queries, its cache and each product's input in bf16.
fn rounded(values: &[f64]) -> Vec<f64> {
    Vec::from_iter(values.iter().map(|&value| bf16::from_f64(value).to_f64()))
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add(row: &mut [f64], other: Vec<f64>) {
    row.iter_mut()
        .zip(other)
        .for_each(|(sum, other)| *sum += other);
}
