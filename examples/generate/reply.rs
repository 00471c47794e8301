//! From a prompt's tokens to the reply's, one at a time.

use hip::GraphExec;

use super::Result;
use super::model::{MAX_ROWS, Model};

pub(crate) struct Reply<'a> {
    pub(crate) model: &'a mut Model,
    graph: Option<GraphExec>,
    /// How many more tokens fit the context.
    room: usize,
}

impl<'a> Reply<'a> {
    /// Reads the prompt, which also chooses the reply's first token.
    pub(crate) fn new(model: &'a mut Model, prompt: &[u32], as_graph: bool) -> Result<Self> {
        let (stream, room) = (model.stream.clone(), model.restart()?);
        let range = roctx::range("prompt");
        for tokens in prompt.chunks(MAX_ROWS) {
            stream.write(tokens, model.tokens.slice_mut(..tokens.len())?)?;
            model.forward(tokens.len() as u32)?;
        }
        stream.synchronize()?;
        drop(range);

        // A pass is hundreds of small kernels. As a graph they cost the host one call.
        let mut graph = None;
        if as_graph {
            let _range = roctx::range("capture");
            let capture = stream.begin_capture()?;
            model.forward(1)?;
            graph = Some(capture.finish()?.instantiate()?);
        }
        let room = room.saturating_sub(prompt.len());
        Ok(Self { model, graph, room })
    }

    /// The next token, or `None` once the context is full.
    pub(crate) fn next_token(&mut self) -> Result<Option<u32>> {
        if self.room == 0 {
            return Ok(None);
        }
        self.room -= 1;
        let (_range, model) = (roctx::range("token"), &mut *self.model);
        let token = model.stream.start_download(model.tokens.slice(..1)?)?;
        // The next pass is queued before this token arrives, so the device never waits for the host.
        match &mut self.graph {
            _ if self.room == 0 => {}
            Some(graph) => graph.launch(&model.stream)?,
            None => model.forward(1)?,
        }
        Ok(Some(token.wait()?[0]))
    }
}
