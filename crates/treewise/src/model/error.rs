//! Why a model file cannot be made or opened.

/// Why a model file cannot be made or opened.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ModelFileError {
    /// It is some other kind of file.
    #[error("this is not a treewise model file; give the file that a fit saved")]
    Foreign,
    /// It ends early.
    #[error("the model file is truncated; copy or fit it again")]
    Truncated,
    /// A later release wrote the file, or a record in it, in this version.
    #[error("the model file has version {0}, newer than this treewise reads; upgrade treewise")]
    Newer(u64),
    /// Its contents are invalid.
    #[error("the model file is damaged ({0}); copy or fit it again")]
    Damaged(String),
    /// The names do not match the model's columns.
    #[error("the model needs {0} column names, all different")]
    Columns(usize),
    /// The design does not give what the model takes.
    #[error(
        "the design's inputs, targets, classes and offset must be those that the model was fitted to"
    )]
    Design,
    /// The scores are not those of the model's components and groups.
    #[error("the reference scores must be those of the model's own components and groups")]
    Reference,
}
