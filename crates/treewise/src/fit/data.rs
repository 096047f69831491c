//! The forms in which a fit takes its rows.

use treewise_prepare::Table;

use super::partitions::Partitions;
use crate::error::Error;
use crate::source::Source;

/// One pass over a table that is too large to hold.
pub(super) type Pieces<'a> = Box<dyn Iterator<Item = Result<Source<'a>, Error>> + 'a>;
/// Begins such a pass.
pub(super) type OpenPieces<'a> = Box<dyn FnMut() -> Result<Pieces<'a>, Error> + 'a>;

pub(super) enum Form<'a> {
    Segments(Vec<Source<'a>>),
    Pieces(OpenPieces<'a>),
    Partitions(&'a mut dyn Partitions),
}

/// The rows to fit. A [`Table`], a reference to one, or a [`Source`] converts into it.
pub struct Data<'a>(pub(super) Form<'a>);

impl<'a> Data<'a> {
    /// Tables with the same columns, as the segments of one recording. Only a separation takes
    /// more than one.
    pub fn segments(tables: impl IntoIterator<Item = impl Into<Source<'a>>>) -> Self {
        Self(Form::Segments(tables.into_iter().map(Into::into).collect()))
    }

    /// A table that comes piece by piece, for an [`online`](crate::Spec::online) fit. Each call of
    /// `open` begins another pass over the table. A recording goes on from one piece to the next.
    pub fn pieces<P, E>(mut open: impl FnMut() -> Result<P, E> + 'a) -> Self
    where
        P: Iterator<Item = Result<Source<'a>, E>> + 'a,
        E: Into<Box<dyn std::error::Error + Send + Sync>>,
    {
        Self(Form::Pieces(Box::new(move || {
            let pieces = open().map_err(|error| Error::Source(error.into()))?;
            Ok(Box::new(pieces.map(|piece| piece.map_err(|error| Error::Source(error.into())))))
        })))
    }

    /// A table whose parts are held elsewhere.
    #[doc(hidden)]
    pub fn partitions(partitions: &'a mut dyn Partitions) -> Self {
        Self(Form::Partitions(partitions))
    }
}

impl<'a> From<Source<'a>> for Data<'a> {
    fn from(source: Source<'a>) -> Self {
        Self::segments([source])
    }
}

impl<'a> From<&'a Table> for Data<'a> {
    fn from(table: &'a Table) -> Self {
        Self::segments([table])
    }
}

impl From<Table> for Data<'_> {
    fn from(table: Table) -> Self {
        Self::segments([table])
    }
}
