//! Declares each route once: for the router, for the guard before it, and for the OpenAPI document.
//!
//! ```text
//! routes
//!     .post("/v1/cards", Access::Operator, add_card)
//!     .named("addCard", "Adds a card.")
//!     .body::<NewCard>()
//!     .gives::<Card>(200, "The card as it is now.");
//! ```
//!
//! A route cannot be declared without its [`Access`], so none is left open by oversight.

use axum::Router;
use axum::handler::Handler;
use axum::middleware::from_fn_with_state;
use axum::routing::{self, MethodRouter};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use crate::error::ErrorBody;
use crate::guard::{Access, Guard, check_access};
use crate::query_keys::{self, QueryKeys};
use crate::state::AppState;

const JSON: &str = "application/json";

/// The routes that have been declared so far.
pub(crate) struct Routes {
    state: AppState,
    router: Router<AppState>,
    /// The `paths` of the OpenAPI document.
    paths: Value,
    /// It collects the schema of each type that a route names.
    schemas: SchemaGenerator,
}

impl Routes {
    pub(crate) fn new(state: &AppState) -> Self {
        let mut settings = SchemaSettings::draft2020_12();
        settings.definitions_path = "/components/schemas".into();
        Self {
            state: state.clone(),
            router: Router::new(),
            paths: json!({}),
            schemas: settings.into_generator(),
        }
    }

    pub(crate) fn get<T: 'static>(
        &mut self,
        path: &str,
        access: Access,
        handler: impl Handler<T, AppState>,
    ) -> Operation<'_> {
        self.add("get", path, access, routing::get(handler))
    }

    pub(crate) fn post<T: 'static>(
        &mut self,
        path: &str,
        access: Access,
        handler: impl Handler<T, AppState>,
    ) -> Operation<'_> {
        self.add("post", path, access, routing::post(handler))
    }

    pub(crate) fn delete<T: 'static>(
        &mut self,
        path: &str,
        access: Access,
        handler: impl Handler<T, AppState>,
    ) -> Operation<'_> {
        self.add("delete", path, access, routing::delete(handler))
    }

    /// Mounts a handler behind its guard, and starts its entry in the document.
    fn add(
        &mut self,
        method: &str,
        path: &str,
        access: Access,
        mut handler: MethodRouter<AppState>,
    ) -> Operation<'_> {
        let query_keys = QueryKeys::default();
        if query_keys::are_ours(path) {
            let check = from_fn_with_state(query_keys.clone(), query_keys::refuse_unknown);
            handler = handler.route_layer(check);
        }
        let guard = Guard {
            state: self.state.clone(),
            access,
        };
        let guarded = handler.route_layer(from_fn_with_state(guard, check_access));
        self.router = std::mem::take(&mut self.router).route(path, guarded);

        let security = match access {
            Access::Anyone => json!([]),
            Access::AnyKey | Access::Operator => json!([{"key": []}]),
        };
        let error = json!({
            "description": "An error.",
            "content": {JSON: {"schema": self.schemas.subschema_for::<ErrorBody>()}},
        });
        let entry = &mut self.paths[path][method];
        // The name and the summary are filled in later. They stand here to come first in the entry.
        *entry = json!({
            "operationId": null,
            "summary": null,
            "security": security,
            "parameters": path_parameters(path),
            "responses": {"default": error},
        });
        Operation {
            access,
            entry,
            schemas: &mut self.schemas,
            query_keys,
        }
    }

    /// The document that describes every declared route.
    pub(crate) fn openapi_document(&self) -> Value {
        json!({
            "openapi": "3.1.0",
            "info": {
                "title": "Agent-Reach",
                "version": env!("CARGO_PKG_VERSION"),
                "description": "Fields, statuses and reasons may be added.",
            },
            "paths": self.paths,
            "components": {
                "schemas": self.schemas.clone().take_definitions(true),
                "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
            },
        })
    }

    pub(crate) fn into_router(self) -> Router<AppState> {
        self.router
    }
}

/// Describes each `{name}` in a path. One named `number` is an integer, and any other is text.
fn path_parameters(path: &str) -> Vec<Value> {
    let names = path
        .split('/')
        .filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let mut parameters = Vec::new();
    for name in names {
        let kind = if name == "number" {
            "integer"
        } else {
            "string"
        };
        let schema = json!({"type": kind});
        parameters.push(json!({"name": name, "in": "path", "required": true, "schema": schema}));
    }
    parameters
}

/// A route's entry in the OpenAPI document, to be filled in. Only the keys of its query change what
/// it does, since it refuses any others.
pub(crate) struct Operation<'a> {
    access: Access,
    entry: &'a mut Value,
    schemas: &'a mut SchemaGenerator,
    query_keys: QueryKeys,
}

impl Operation<'_> {
    /// Gives it the name that generated clients call it by, and says what it does.
    pub(crate) fn named(self, id: &str, summary: &str) -> Self {
        self.entry["operationId"] = id.into();
        self.entry["summary"] = match self.access {
            Access::Operator => format!("{summary} For operators.").into(),
            Access::Anyone | Access::AnyKey => summary.into(),
        };
        self
    }

    /// It takes each field of `T` as a parameter of the query.
    pub(crate) fn query<T: JsonSchema>(mut self) -> Self {
        let schema = T::json_schema(self.schemas).to_value();
        if let Some(fields) = schema["properties"].as_object() {
            for (name, field) in fields {
                self.add_parameter("query", name, field);
                self.query_keys.add(name);
            }
        }
        self
    }

    /// It takes this header.
    pub(crate) fn header(mut self, name: &str, description: &str) -> Self {
        let schema = json!({"type": "string", "description": description});
        self.add_parameter("header", name, &schema);
        self
    }

    /// It takes a `T` as its body.
    pub(crate) fn body<T: JsonSchema>(self) -> Self {
        let schema = self.schemas.subschema_for::<T>();
        self.entry["requestBody"] = json!({"content": {JSON: {"schema": schema}}});
        self
    }

    /// It may answer with this status and a `T` as JSON.
    pub(crate) fn gives<T: JsonSchema>(self, status: u16, description: &str) -> Self {
        let schema = self.schemas.subschema_for::<T>().to_value();
        self.gives_media(status, description, JSON, schema)
    }

    /// It may answer with this status and media type. Of several descriptions for one status, the
    /// last stands.
    pub(crate) fn gives_media(
        self,
        status: u16,
        description: &str,
        media_type: &str,
        schema: Value,
    ) -> Self {
        let response = &mut self.entry["responses"][status.to_string()];
        response["description"] = description.into();
        response["content"][media_type] = json!({"schema": schema});
        self
    }

    fn add_parameter(&mut self, place: &str, name: &str, schema: &Value) {
        if let Some(parameters) = self.entry["parameters"].as_array_mut() {
            parameters.push(json!({"name": name, "in": place, "schema": schema}));
        }
    }
}
