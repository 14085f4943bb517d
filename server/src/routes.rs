//! Declares each route once: for the router, for the guard before it, and for the OpenAPI document.

use axum::Router;
use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{MethodFilter, on};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use crate::Server;
use crate::auth::{Access, guard};
use crate::error::ErrorBody;

pub(crate) struct Routes {
    server: Server,
    router: Router<Server>,
    paths: Value,
    schemas: SchemaGenerator,
}

/// A route's entry in the document.
pub(crate) struct Route<'a> {
    operation: &'a mut Value,
    schemas: &'a mut SchemaGenerator,
}

impl Routes {
    pub(crate) fn new(server: &Server) -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = "/components/schemas".into());
        Self {
            server: server.clone(),
            router: Router::new(),
            paths: json!({}),
            schemas: settings.into_generator(),
        }
    }

    /// `route` is a method, a path and the operation's id, with spaces between them.
    pub(crate) fn add<T: 'static>(
        &mut self,
        route: &str,
        access: Access,
        summary: &str,
        handler: impl Handler<T, Server>,
    ) -> Route<'_> {
        let [method, path, id] = Vec::from_iter(route.split(' '))[..] else {
            unreachable!("routes are literals, and tested")
        };
        let filter = method
            .parse::<Method>()
            .ok()
            .and_then(|method| MethodFilter::try_from(method).ok())
            .expect("a standard method");
        let guarded = on(filter, handler).route_layer(axum::middleware::from_fn_with_state(
            (self.server.clone(), access),
            guard,
        ));
        self.router = std::mem::take(&mut self.router).route(path, guarded);
        let named = path
            .split('/')
            .filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let kind = |name| {
            if name == "number" {
                "integer"
            } else {
                "string"
            }
        };
        let operation = &mut self.paths[path][method.to_lowercase()];
        *operation = json!({
            "operationId": id,
            "summary": format!("{summary}{}", if access == Access::Operator { " For operators." } else { "" }),
            "security": Vec::from_iter((access != Access::Anyone).then(|| json!({"key": []}))),
            "parameters": Value::from_iter(named.map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": kind(name)}}))),
            "responses": {"default": {"description": "An error.", "content": {"application/json": {"schema": self.schemas.subschema_for::<ErrorBody>()}}}},
        });
        Route {
            operation,
            schemas: &mut self.schemas,
        }
    }

    pub(crate) fn finish(mut self) -> (Router<Server>, Value) {
        let document = json!({
            "openapi": "3.1.0",
            "info": {"title": "Agent-Reach", "version": env!("CARGO_PKG_VERSION"), "description": "Fields, statuses and reasons may be added."},
            "paths": self.paths,
            "components": {"schemas": self.schemas.take_definitions(true), "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
        });
        (self.router, document)
    }
}

impl Route<'_> {
    fn parameter(&mut self, place: &str, name: &str, schema: &Value) {
        self.operation["parameters"]
            .as_array_mut()
            .into_iter()
            .for_each(|all| all.push(json!({"name": name, "in": place, "schema": schema})));
    }

    pub(crate) fn query<T: JsonSchema>(mut self) -> Self {
        let schema = T::json_schema(self.schemas).to_value();
        schema["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(name, field)| self.parameter("query", name, field));
        self
    }

    pub(crate) fn header(mut self, name: &str, description: &str) -> Self {
        self.parameter(
            "header",
            name,
            &json!({"type": "string", "description": description}),
        );
        self
    }

    pub(crate) fn body<T: JsonSchema>(self) -> Self {
        self.operation["requestBody"] =
            json!({"content": {"application/json": {"schema": self.schemas.subschema_for::<T>()}}});
        self
    }

    pub(crate) fn gives<T: JsonSchema>(self, status: u16, description: &str) -> Self {
        let schema = self.schemas.subschema_for::<T>().to_value();
        self.gives_media(status, description, "application/json", schema)
    }

    pub(crate) fn gives_media(
        self,
        status: u16,
        description: &str,
        media_type: &str,
        schema: Value,
    ) -> Self {
        let response = &mut self.operation["responses"][status.to_string()];
        (response["description"], response["content"][media_type]) =
            (description.into(), json!({"schema": schema}));
        self
    }
}
