//! MATLAB's arrays, and the codes by which a MAT-file tells them apart.

// The types of a file's elements.
pub(super) const INT8: usize = 1;
pub(super) const UINT16: usize = 4;
pub(super) const INT32: usize = 5;
pub(super) const UINT32: usize = 6;
pub(super) const SINGLE: usize = 7;
pub(super) const DOUBLE: usize = 9;
pub(super) const ARRAY: usize = 14;
pub(super) const COMPRESSED: usize = 15;
pub(super) const UTF8: usize = 16;
pub(super) const UTF16: usize = 17;

// The classes of arrays.
pub(super) const CELL_CLASS: usize = 1;
pub(super) const STRUCT_CLASS: usize = 2;
pub(super) const CHAR_CLASS: usize = 4;
pub(super) const DOUBLE_CLASS: usize = 6;
pub(super) const SINGLE_CLASS: usize = 7;
/// The flag beside the class of an array of truth values.
pub(super) const LOGICAL: usize = 0x200;

/// An array, whose first index runs fastest.
#[derive(Clone, Debug)]
pub(crate) struct Value {
    pub(super) shape: Vec<usize>,
    pub(super) content: Content,
}

#[derive(Clone, Debug)]
pub(super) enum Content {
    Numbers(Vec<f64>),
    Logical(Vec<bool>),
    /// Samples, as the bytes of 32-bit floats.
    Singles(Vec<u8>),
    Text(String),
    Cells(Vec<Value>),
    /// The names of the fields, and all the fields of one element after those of another.
    Structures(Vec<String>, Vec<Value>),
}

/// One element of an array of structures.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a>(&'a [String], &'a [Value]);

impl<'a> Fields<'a> {
    pub(super) fn get(self, name: &str) -> Option<&'a Value> {
        self.1.get(self.0.iter().position(|known| known == name)?)
    }

    pub(super) fn number(self, name: &str) -> Option<f64> {
        match &self.get(name)?.content {
            Content::Numbers(values) => values.first().copied(),
            _ => None,
        }
    }

    /// A field of text, or a number in words.
    pub(super) fn text(self, name: &str) -> Option<String> {
        match &self.get(name)?.content {
            Content::Text(text) => Some(text.trim().into()),
            _ => self.number(name).map(|number| number.to_string()),
        }
    }

    pub(super) fn elements(self, name: &str) -> impl Iterator<Item = Fields<'a>> {
        self.get(name).into_iter().flat_map(Value::elements)
    }
}

impl Value {
    pub(super) fn empty() -> Self {
        Self::matrix([0, 0], Vec::new())
    }

    pub(super) fn matrix(shape: [usize; 2], values: Vec<f64>) -> Self {
        Self { shape: shape.into(), content: Content::Numbers(values) }
    }

    /// A row of structures that have the fields `names`.
    pub(super) fn structures<const N: usize>(
        names: [&str; N],
        elements: impl IntoIterator<Item = [Self; N]>,
    ) -> Self {
        match Vec::from_iter(elements.into_iter().flatten()) {
            fields if fields.is_empty() => Self::empty(),
            fields => Self {
                shape: vec![1, fields.len() / N],
                content: Content::Structures(names.map(String::from).into(), fields),
            },
        }
    }

    /// One structure without fields.
    pub(super) fn structure() -> Self {
        Self { shape: vec![1, 1], content: Content::Structures(Vec::new(), Vec::new()) }
    }

    pub(super) fn elements(&self) -> impl Iterator<Item = Fields<'_>> {
        let (names, fields): (&[String], &[Self]) = match &self.content {
            Content::Structures(names, fields) => (names, fields),
            _ => (&[], &[]),
        };
        fields.chunks_exact(names.len().max(1)).map(move |element| Fields(names, element))
    }

    /// What a field of a single structure held, which is left empty. It adds no field.
    pub(super) fn take(&mut self, name: &str) -> Option<Self> {
        self.elements().next()?.get(name)?;
        self.set(name, Self::empty())
    }

    /// Sets a field of a single structure, and returns what it held.
    pub(super) fn set(&mut self, name: &str, value: Self) -> Option<Self> {
        let Content::Structures(names, fields) = &mut self.content else { return None };
        if let Some(at) = names.iter().position(|known| known == name) {
            return Some(std::mem::replace(fields.get_mut(at)?, value));
        }
        names.push(name.into());
        fields.push(value);
        None
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::matrix([1, 1], vec![number])
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        let length = text.encode_utf16().count();
        Self { shape: vec![length.min(1), length], content: Content::Text(text.into()) }
    }
}
