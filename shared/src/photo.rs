//! The photos that a customer sends. The journal only names them, and the store keeps their bytes.

use std::fmt;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The most photos in one message.
pub const MAX_PHOTOS: usize = 5;
/// The largest photo.
pub const MAX_PHOTO_BYTES: usize = 10 << 20;

/// Names a stored photo.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PhotoRef {
    /// The id to fetch it by.
    pub id: String,
}

/// A photo as the customer sent it. It is cheap to clone.
#[derive(Clone, PartialEq, Eq)]
pub struct Photo {
    media_type: String,
    bytes: Arc<[u8]>,
}

impl Photo {
    /// A photo whose bytes have been found to be of this type.
    #[doc(hidden)]
    pub fn of_known_type(media_type: impl Into<String>, bytes: impl Into<Arc<[u8]>>) -> Self {
        Self {
            media_type: media_type.into(),
            bytes: bytes.into(),
        }
    }

    /// Its type, such as `image/jpeg`.
    pub fn media_type(&self) -> &str {
        &self.media_type
    }

    /// The file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The file in Base64.
    pub fn base64(&self) -> String {
        BASE64_STANDARD.encode(&self.bytes)
    }

    /// The file as a `data:` URL.
    pub fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64())
    }
}

impl fmt::Debug for Photo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Photo({}, {} bytes)", self.media_type, self.bytes.len())
    }
}
