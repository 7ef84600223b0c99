//! Uncompressed files for tests, put together stream by stream to hold what orc-rust cannot write.

use orc_rust::proto::column_encoding::Kind as Encoding;
use orc_rust::proto::stream::Kind as StreamKind;
use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{ColumnEncoding, Footer, PostScript, Stream, StripeFooter, StripeInformation, Type};
use prost::Message;

pub struct Node {
    kind: Type,
    encoding: ColumnEncoding,
    streams: Vec<(StreamKind, Vec<u8>)>,
    children: Vec<Node>,
}

impl Node {
    pub fn new(kind: Kind) -> Self {
        let kind = Type { kind: Some(kind.into()), ..Type::default() };
        Self { kind, encoding: ColumnEncoding::default(), streams: Vec::new(), children: Vec::new() }
    }

    pub fn decimals(precision: u32, scale: u32, digits: &[i128], scales: &[i128]) -> Self {
        let mut stored = Vec::new();
        digits.iter().for_each(|&value| put_varint(zigzag(value), &mut stored));
        let mut node = Self::new(Kind::Decimal).stream(StreamKind::Data, stored).signed(StreamKind::Secondary, scales);
        (node.kind.precision, node.kind.scale) = (Some(precision), Some(scale));
        node
    }

    pub fn text(values: &[&[u8]]) -> Self {
        Self::new(Kind::String).strings(StreamKind::Data, values)
    }

    pub fn dictionary(entries: &[&[u8]], keys: &[u128]) -> Self {
        let mut node = Self::new(Kind::String).strings(StreamKind::DictionaryData, entries);
        node.encoding.set_kind(Encoding::Dictionary);
        node.encoding.dictionary_size = Some(entries.len() as u32);
        node.unsigned(StreamKind::Data, keys)
    }

    /// The name counts only in a struct.
    pub fn child(mut self, name: &str, child: Self) -> Self {
        self.kind.field_names.push(name.to_owned());
        self.children.push(child);
        self
    }

    /// One bit for each of up to eight rows, starting from the highest.
    pub fn present(self, bits: u8) -> Self {
        self.stream(StreamKind::Present, vec![0xff, bits])
    }

    pub fn signed(self, kind: StreamKind, values: &[i128]) -> Self {
        self.unsigned(kind, &values.iter().copied().map(zigzag).collect::<Vec<_>>())
    }

    pub fn unsigned(self, kind: StreamKind, values: &[u128]) -> Self {
        let mut stored = Vec::new();
        for &value in values {
            stored.push(0xff);
            put_varint(value, &mut stored);
        }
        self.stream(kind, stored)
    }

    fn strings(self, kind: StreamKind, values: &[&[u8]]) -> Self {
        let lengths: Vec<_> = values.iter().map(|value| value.len() as u128).collect();
        self.stream(kind, values.concat()).unsigned(StreamKind::Length, &lengths)
    }

    fn stream(mut self, kind: StreamKind, bytes: Vec<u8>) -> Self {
        self.streams.push((kind, bytes));
        self
    }

    /// A file of one stripe with this node as its root, as from a Java writer in Shanghai.
    pub fn into_file(self, rows: u64) -> Vec<u8> {
        let mut file = b"ORC".to_vec();
        let mut stripe = StripeFooter { writer_timezone: Some("GMT+08:00".to_owned()), ..StripeFooter::default() };
        let mut footer = Footer { number_of_rows: Some(rows), ..Footer::default() };
        self.write(&mut file, &mut stripe, &mut footer.types);
        footer.stripes.push(StripeInformation {
            offset: Some(3),
            data_length: Some(file.len() as u64 - 3),
            footer_length: Some(stripe.encoded_len() as u64),
            number_of_rows: Some(rows),
            ..StripeInformation::default()
        });
        let postscript = PostScript { footer_length: Some(footer.encoded_len() as u64), ..PostScript::default() };
        let length = vec![postscript.encoded_len() as u8];
        [file, stripe.encode_to_vec(), footer.encode_to_vec(), postscript.encode_to_vec(), length].concat()
    }

    fn write(self, file: &mut Vec<u8>, stripe: &mut StripeFooter, types: &mut Vec<Type>) {
        let id = types.len();
        types.push(self.kind);
        stripe.columns.push(self.encoding);
        for (kind, bytes) in self.streams {
            let length = Some(bytes.len() as u64);
            stripe.streams.push(Stream { kind: Some(kind.into()), column: Some(id as u32), length });
            file.extend(bytes);
        }
        for child in self.children {
            let child_id = types.len() as u32;
            types[id].subtypes.push(child_id);
            child.write(file, stripe, types);
        }
    }
}

pub fn zigzag(value: i128) -> u128 {
    2 * value.unsigned_abs() - u128::from(value < 0)
}

pub fn put_varint(mut value: u128, out: &mut Vec<u8>) {
    while value >= 128 {
        out.push((value % 128) as u8 + 128);
        value /= 128;
    }
    out.push(value as u8);
}
