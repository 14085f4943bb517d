openapi: 3.0.3
info: {title: Helpdesk, version: "1"}
servers:
  - url: /v1
security:
  - key: []
paths:
  /teams/{team.id}/tickets:
    parameters:
      - {name: team.id, in: path, required: true, schema: {type: string}}
    get:
      operationId: tickets.list
      summary: Lists tickets.
      parameters:
        - {name: tags, in: query, explode: false, schema: {type: array, items: {type: string}}}
        - {name: state, in: query, schema: {type: array, items: {enum: [open, no]}}}
        - {name: opened, in: query, style: deepObject, schema: {type: object}}
        - {name: filter, in: query, schema: {type: object}}
        - {name: X-Trace, in: header, schema: {type: string}}
      responses:
        200: {description: The tickets.}
    post:
      operationId: createTicket
      parameters:
        - {name: Request-Id, in: header, schema: {type: string}}
      requestBody:
        $ref: "#/components/requestBodies/Ticket"
  /labels:
    put:
      security: []
      requestBody:
        content:
          application/json:
            schema: {type: array, items: {type: string}}
    post:
      operationId: addLabel
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {properties: {name: {type: string}}}
  /attachments:
    post:
      operationId: attach
      requestBody:
        content:
          multipart/form-data: {}
    get:
      operationId: remote
      parameters:
        - $ref: https://example.com/common.yaml#/Page
components:
  securitySchemes:
    key: {type: apiKey, in: header, name: X-Key}
    machine: {type: oauth2, flows: {clientCredentials: {tokenUrl: /token, scopes: {}}}}
  requestBodies:
    Ticket:
      content:
        application/json:
          schema:
            allOf:
              - $ref: helpdesk-ticket.json#/Ticket
              - required: [hours]
                properties:
                  hours: {type: number, minimum: 0, exclusiveMinimum: true, nullable: true}
