//! JSON: one object to a line, objects back to back, or an array of them.
//!
//! No tree is built. A value is handed on as the text that the file has, so a number keeps every
//! digit until it meets its column's type.

mod fields;
mod frame;
mod options;
mod quick;
#[cfg(test)]
mod tests;

use arrow::array::BinaryViewArray;
use futures::StreamExt;
use futures::stream::{self, BoxStream};

use self::fields::Picker;
use self::frame::{Frame, Framer};
pub(crate) use self::options::JsonOptions;
use super::text::Window;
use super::text::column::text_view;
use super::{BATCH_ROWS, Malformed, ReadRequest, SourceBatch, WantedField};
use crate::error::{Error, Result};

pub(super) async fn read(
    request: ReadRequest,
    options: JsonOptions,
    chunk_bytes: usize,
) -> Result<BoxStream<'static, Result<SourceBatch>>> {
    let ReadRequest { file, range, field_count, wanted, .. } = request;
    // The file cannot be split, so all of it goes to the range that holds its start.
    if !range.contains(&0) {
        return Ok(stream::empty().boxed());
    }
    let window = Window::open(&file, &options.coding, 0..file.meta.size, chunk_bytes).await?;
    Ok(batches(window, options, field_count, &wanted))
}

pub(super) fn batches(
    window: Window,
    options: JsonOptions,
    field_count: usize,
    wanted: &[WantedField],
) -> BoxStream<'static, Result<SourceBatch>> {
    let paths = options.paths.len();
    if paths > field_count {
        let refusal =
            Error::invalid(format!("jsonpaths has {paths} paths for {field_count} fields; list a field for each"));
        return stream::iter([Err(refusal)]).boxed();
    }
    let reader = Reader {
        window,
        picker: Picker::new(&options, wanted),
        framer: Framer::new(options),
        line: 1,
        is_finished: false,
    };
    stream::try_unfold(reader, |mut reader| async move { Ok(reader.next_batch().await?.map(|batch| (batch, reader))) })
        .boxed()
}

struct Reader {
    window: Window,
    framer: Framer,
    picker: Picker,
    /// The line on which the window starts.
    line: u64,
    is_finished: bool,
}

impl Reader {
    /// Reads rows until the batch is full or the window has no more.
    async fn next_batch(&mut self) -> Result<Option<SourceBatch>> {
        if self.is_finished {
            return Ok(None);
        }
        let (text, is_last, first_line) = (self.window.text().clone(), self.window.is_last(), self.line);
        let (mut lines, mut raw, mut malformed) = (Vec::new(), Vec::new(), Vec::new());
        let mut start = 0;
        let mut is_drained = false;
        while lines.len() + malformed.len() < BATCH_ROWS {
            let line = self.line;
            if text.get(start) == Some(&b'{')
                && let Some(end) = self.framer.offer_row(|| self.picker.append_quickly(&text, start))
            {
                lines.push(line);
                raw.push(text_view(&text, start..end));
                start = end;
                continue;
            }
            let frame = self.framer.next(&text[start..], is_last);
            let Some(frame) = frame.map_err(|reason| Error::unreadable(format!("line {line}: {reason}")))? else {
                is_drained = true;
                break;
            };
            let span = start..start + frame.bytes();
            start = span.end;
            self.line += memchr::memchr_iter(b'\n', &text[span.clone()]).count() as u64;
            match frame {
                Frame::Row { value, .. } => match self.picker.append(value) {
                    Ok(()) => {
                        lines.push(line);
                        raw.push(text_view(&text, span));
                    }
                    Err(fault) => malformed.push(Malformed { line, raw: text.slice(span), fault }),
                },
                Frame::Bad { fault, .. } => malformed.push(Malformed { line, raw: text.slice(span), fault }),
                Frame::Filler { .. } => {}
            }
        }
        self.window.take(start);
        self.is_finished = is_drained && is_last;
        if is_drained && !is_last {
            self.window.extend().await?;
        }
        Ok(Some(SourceBatch {
            // SAFETY: every row of the batch is from this text.
            columns: unsafe { self.picker.finish(&text) },
            lines: lines.into(),
            // SAFETY: each view describes a range of the text, which is the only buffer.
            raw: Some(unsafe { BinaryViewArray::new_unchecked(raw.into(), vec![text.into()], None) }),
            malformed,
            lines_read: self.line - first_line,
            bytes_read: self.window.take_bytes_read(),
        }))
    }
}
