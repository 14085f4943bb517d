//! The keys of a tool's `http` table, and the layout that an OpenAPI document adds to them.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::topology::secret::Secret;

/// The media type of a form.
pub const FORM: &str = "application/x-www-form-urlencoded";

/// An HTTP request.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `method` and `url`")]
pub struct Http {
    /// The default is GET.
    #[serde(default)]
    pub method: Method,
    /// `{name}` takes one argument as one escaped piece.
    pub url: Secret,
    /// Fixed headers.
    #[serde(default)]
    pub headers: IndexMap<String, Secret>,
    /// The JSON body, with `{name}` in its strings.
    /// The default is the arguments that the URL did not take.
    pub body: Option<Value>,
    /// The header that carries a write's idempotency key, if the service honours one.
    pub idempotency_header: Option<String>,
    /// Where to get a bearer token, for a service that wants one.
    pub oauth: Option<Oauth>,
    /// Set for an operation of an OpenAPI document.
    #[serde(skip)]
    pub layout: Option<Layout>,
}

/// An HTTP method.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Method {
    /// Its arguments go in the query.
    #[default]
    #[serde(alias = "get")]
    Get,
    /// Its arguments go in the body.
    #[serde(alias = "post")]
    Post,
    /// Its arguments go in the body.
    #[serde(alias = "put")]
    Put,
    /// Its arguments go in the body.
    #[serde(alias = "patch")]
    Patch,
    /// Its arguments go in the query.
    #[serde(alias = "delete")]
    Delete,
}

impl Method {
    /// Whether a request with this method carries a body.
    pub fn has_body(self) -> bool {
        !matches!(self, Self::Get | Self::Delete)
    }
}

/// OAuth 2.0's client credentials grant.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table with `client_id` and `client_secret`"
)]
pub struct Oauth {
    /// The id that the service gave this client.
    pub client_id: String,
    /// The secret that goes with it.
    pub client_secret: Secret,
    /// The token endpoint. For an OpenAPI document, the default is the one that it names.
    #[serde(default)]
    pub token_url: String,
    /// The scopes to ask for, separated by spaces.
    pub scope: Option<String>,
    /// The API that the token is for, as Auth0 and others want it named.
    pub audience: Option<String>,
    /// The same, for a server that follows RFC 8707.
    pub resource: Option<String>,
}

/// Where the arguments go that are not in the URL's path.
///
/// Its serialized form is part of a tool's digest, which the journal keeps.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Layout {
    /// The arguments that go in the query, a header or a cookie.
    pub parameters: Vec<Parameter>,
    /// The request's body, if it has one.
    pub body: Option<Body>,
}

/// One argument that is sent outside the path and the body.
#[derive(Debug, Clone, Serialize)]
pub struct Parameter {
    /// Its name for the model and for rules.
    pub argument: String,
    /// Its name on the wire.
    pub name: String,
    /// Where and how it is sent.
    pub place: Place,
}

/// Where and how a [`Parameter`] is sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Place {
    /// One pair for each element of a list or field of an object.
    Query,
    /// One pair, with the elements joined by this.
    QueryJoined(char),
    /// One pair for each field or element, as `name[field]=value` or `name[0]=value`.
    QueryNested,
    /// One pair, with the value as JSON.
    QueryJson,
    /// A header.
    Header,
    /// A cookie.
    Cookie,
}

/// The body of a request.
#[derive(Debug, Clone, Serialize)]
pub struct Body {
    /// Its `Content-Type`, which also says how it is encoded.
    pub media_type: String,
    /// The argument that is the whole body.
    /// Without one, the body is the object of all remaining arguments.
    pub argument: Option<String>,
    /// How a form's fields are written, as far as the document says.
    /// It is left out of the digest, since stored journals have digests without it.
    #[serde(skip)]
    pub styles: IndexMap<String, Place>,
}
