//! Between text and tokens.

use minijinja::{Environment, context};
use serde_json::Value;
use tokenizers::Tokenizer;

use super::files::Files;
use super::{Result, ensure};

pub(crate) struct Chat {
    pub(crate) tokenizer: Tokenizer,
    settings: Value,
    template: Option<String>,
}

impl Chat {
    pub(crate) fn open(files: &Files) -> Result<Self> {
        let mut tokenizer = files.open("tokenizer.json", |path| Tokenizer::from_file(path))?;
        tokenizer.with_padding(None).with_truncation(None)?;
        let settings = files.json("tokenizer_config.json")?;
        let mut template = settings["chat_template"].as_str().map(String::from);
        // Newer models have the template in a file of its own, and base models have none.
        if template.is_none() && files.path("chat_template.jinja").is_ok() {
            template = Some(files.text("chat_template.jinja")?);
        }
        Ok(Self {
            tokenizer,
            settings,
            template,
        })
    }

    fn special(&self, name: &str) -> &str {
        let token = &self.settings[name];
        token.as_str().or(token["content"].as_str()).unwrap_or("")
    }

    /// The token with which the model ends its turn.
    pub(crate) fn end_token(&self) -> Option<u32> {
        self.tokenizer.token_to_id(self.special("eos_token"))
    }

    /// `prompt` as a user's turn, in the form that the model was trained on.
    pub(crate) fn encode(&self, prompt: &str) -> Result<Vec<u32>> {
        for token in self.tokenizer.get_added_tokens_decoder().into_values() {
            let (mark, is_text) = (&token.content, !token.special);
            ensure!(
                is_text || !prompt.contains(mark),
                "the prompt has {mark}, which the model would not read as text"
            );
        }
        let Some(template) = &self.template else {
            eprintln!("No chat template was found, so the model continues the prompt.");
            return Ok(self.tokenizer.encode(prompt, true)?.get_ids().to_vec());
        };
        let mut jinja = Environment::new();
        jinja.set_trim_blocks(true);
        jinja.set_lstrip_blocks(true);
        let values = context! {
            messages => [context! { role => "user", content => prompt }],
            add_generation_prompt => true,
            bos_token => self.special("bos_token"),
            eos_token => self.special("eos_token"),
        };
        let text = jinja.render_str(template, values);
        let text = text.map_err(|error| format!("the model's chat template: {error}"))?;
        Ok(self.tokenizer.encode(text, false)?.get_ids().to_vec())
    }
}
