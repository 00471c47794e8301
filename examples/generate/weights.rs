//! A model's weights, on the device.

use hip::half::bf16;
use hip::{Allocator, DeviceBuffer, DeviceSliceMut, Stream};

use super::Result;
use super::config::Config;

pub(crate) struct Layer {
    pub(crate) attention_norm: DeviceBuffer<bf16>,
    /// Three matrices as one, for one product instead of three.
    pub(crate) qkv: DeviceBuffer<bf16>,
    pub(crate) out: DeviceBuffer<bf16>,
    pub(crate) mlp_norm: DeviceBuffer<bf16>,
    pub(crate) gate_up: DeviceBuffer<bf16>,
    pub(crate) down: DeviceBuffer<bf16>,
}

pub(crate) struct Weights {
    pub(crate) embedding: DeviceBuffer<bf16>,
    pub(crate) layers: Vec<Layer>,
    pub(crate) last_norm: DeviceBuffer<bf16>,
    /// Without it, the embedding table also gives the logits.
    pub(crate) unembedding: Option<DeviceBuffer<bf16>>,
}

/// Given a tensor's name and shape, puts its numbers in their place.
pub(crate) type Source<'a> = &'a dyn Fn(&str, &[usize], DeviceSliceMut<'_, bf16>) -> Result<()>;

impl Weights {
    pub(crate) fn load(
        allocator: &Allocator,
        stream: &Stream,
        config: &Config,
        source: Source<'_>,
    ) -> Result<Self> {
        // These tensors, one after the other.
        let load = |prefix: &str, parts: &[(&str, &[usize])]| -> Result<DeviceBuffer<bf16>> {
            let len = |shape: &[usize]| shape.iter().product::<usize>();
            let mut all = allocator.zeros(stream, parts.iter().map(|part| len(part.1)).sum())?;
            let mut rest = all.as_mut_slice();
            for (name, shape) in parts {
                let part;
                (part, rest) = rest.into_split_at(len(shape))?;
                source(&format!("{prefix}{name}.weight"), shape, part)?;
            }
            Ok(all)
        };
        let (hidden, inner) = (config.hidden, config.inner);
        let (queries, keys) = (config.queries(), config.keys());
        let layer = |number| -> Result<Layer> {
            let load = |parts: &[(&str, &[usize])]| load(&format!("model.layers.{number}."), parts);
            Ok(Layer {
                attention_norm: load(&[("input_layernorm", &[hidden])])?,
                qkv: load(&[
                    ("self_attn.q_proj", &[queries, hidden]),
                    ("self_attn.k_proj", &[keys, hidden]),
                    ("self_attn.v_proj", &[keys, hidden]),
                ])?,
                out: load(&[("self_attn.o_proj", &[hidden, queries])])?,
                mlp_norm: load(&[("post_attention_layernorm", &[hidden])])?,
                gate_up: load(&[
                    ("mlp.gate_proj", &[inner, hidden]),
                    ("mlp.up_proj", &[inner, hidden]),
                ])?,
                down: load(&[("mlp.down_proj", &[hidden, inner])])?,
            })
        };
        let table = |name| load("", &[(name, &[config.vocabulary, hidden])]);
        Ok(Self {
            embedding: table("model.embed_tokens")?,
            layers: (0..config.layers).map(layer).collect::<Result<_>>()?,
            last_norm: load("", &[("model.norm", &[hidden])])?,
            unembedding: (!config.tied).then(|| table("lm_head")).transpose()?,
        })
    }
}
