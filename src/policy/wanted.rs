//! What a pattern is matched against.

/// One key of one secret.
#[derive(Debug, Default)]
pub(crate) struct Wanted<'a> {
    /// The name of a declared store. `None` is the reader's default store.
    pub(crate) store: Option<&'a str>,
    /// In its store's normal form.
    pub(crate) path: &'a str,
    pub(crate) form: Form<'a>,
    /// Other ways in which people write the path. A `deny` holds under each.
    pub(crate) aliases: Vec<String>,
    pub(crate) key: &'a str,
    pub(crate) reach: Reach,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Form<'a> {
    /// Spare slashes mean nothing.
    #[default]
    Segments,
    /// `/a` and `a` are two secrets.
    Verbatim,
    /// `namespace:name`. A Secret in Argo CD's namespace also goes by its bare name.
    Kubernetes { bare: Option<&'a str> },
}

/// How much of a secret a key gives.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Reach {
    /// Its own value.
    #[default]
    Key,
    /// All of it, under a name that the store keeps for that.
    Whole,
    /// Perhaps other keys' values, under a name that an ordinary key may have.
    Unsure,
}
