openapi: 3.0.3
info:
  title: fscd-adapter
  version: "1"
  description: >-
    The state of the whole consumer group, and the operators' actions on it. Any instance gives the same answers.
    Reading needs the viewer role, and every POST the operator role. An unknown parameter or field is refused.
    Later releases may add fields to replies.
servers: [{url: /api/v1}]
security: [{token: []}]

paths:
  /openapi.yaml:
    get:
      operationId: getOpenAPI
      summary: This file
      responses:
        "200": {description: The description of the API, content: {application/yaml: {schema: {type: string}}}}
        default: &error {$ref: "#/components/responses/Error"}
  /me:
    get:
      operationId: getUser
      summary: Who the caller is
      responses:
        "200": {description: The caller, content: {application/json: {schema: {$ref: "#/components/schemas/User"}}}}
        default: *error
  /status:
    get:
      operationId: getStatus
      summary: The verdict on health, with backlog, held money, instances, systems, pauses and stuck keys
      responses:
        "200": {description: The group now, content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
        default: *error
  /health:
    get:
      operationId: getHealth
      summary: The verdict on health alone. It is `unknown`, and no error, while Kafka does not answer
      responses:
        "200": {description: The verdict, content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}}
        default: *error
  /trend:
    get:
      operationId: getTrend
      summary: Throughput and backlog in steps of five seconds, for up to ten minutes
      responses:
        "200":
          description: Oldest first. A step of which nothing is known is left out.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Sample"}}}}
        default: *error
  /causes:
    get:
      operationId: listCauses
      summary: Dead letters grouped by cause
      parameters:
        - &state {$ref: "#/components/parameters/state"}
        - &consumer {$ref: "#/components/parameters/consumer"}
        - &topic {$ref: "#/components/parameters/topic"}
        - &key {$ref: "#/components/parameters/key"}
        - &reason {$ref: "#/components/parameters/reason"}
        - &code {$ref: "#/components/parameters/code"}
        - &errorGroup {$ref: "#/components/parameters/error"}
        - &since {$ref: "#/components/parameters/since"}
        - &until {$ref: "#/components/parameters/until"}
        - &q {$ref: "#/components/parameters/q"}
      responses:
        "200":
          description: Largest first
          content: {application/json: {schema: &causes {type: array, items: {$ref: "#/components/schemas/Cause"}}}}
        default: *error
  /postings:
    get:
      operationId: listPostings
      summary: The items that FS-CD took, each once
      parameters:
        - &from {name: from, in: query, schema: {type: string}, description: "Inclusive. A date in `ledger.time_zone`, RFC 3339, or an age such as `2h`"}
        - &to {name: to, in: query, schema: {type: string}, description: "Exclusive, but a date includes that day"}
        - *key
        - {name: partner, in: query, schema: {type: string}}
        - {name: posnr, in: query, schema: {type: string}}
        - {name: gsfnr, in: query, schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 1000}}
      responses:
        "200": {description: Oldest first, content: {application/json: {schema: {$ref: "#/components/schemas/Postings"}}}}
        default: *error
  /postings/totals:
    get:
      operationId: getTotals
      summary: Totals of what FS-CD took
      parameters:
        - *from
        - *to
        - {name: by, in: query, schema: {type: string}, example: "day,CCODE", description: "Fields of an item, `day`, `month` and `topic`"}
      responses:
        "200": {description: In the order of the groups, content: {application/json: {schema: {$ref: "#/components/schemas/PostedTotals"}}}}
        default: *error
  /timeline:
    get:
      operationId: getTimeline
      summary: What became of each event of a policy or claim
      parameters: [{name: key, in: query, required: true, schema: {type: string}}]
      responses:
        "200": {description: Newest first, content: {application/json: {schema: {$ref: "#/components/schemas/Timeline"}}}}
        default: *error
  /dead-letters:
    get:
      operationId: listDeadLetters
      summary: Open dead letters, or parked events in another state
      parameters:
        [*state, *consumer, *topic, *key, *reason, *code, *errorGroup, *since, *until, *q,
         &offset {$ref: "#/components/parameters/offset"}, &limit {$ref: "#/components/parameters/limit"}]
      responses:
        "200":
          description: Oldest first
          content:
            application/json:
              schema:
                type: object
                required: [events, total]
                properties:
                  events: &events {type: array, items: {$ref: "#/components/schemas/Event"}}
                  total: {type: integer, description: All that match}
                  held: &money {$ref: "#/components/schemas/Money"}
        default: *error
  /dead-letters/{id}:
    get:
      operationId: getDeadLetter
      summary: One parked event with its payload, messages, followers and history
      parameters:
        - {name: id, in: path, required: true, schema: &id {$ref: "#/components/schemas/ID"}}
      responses:
        "200": {description: The event, content: {application/json: {schema: {$ref: "#/components/schemas/Detail"}}}}
        default: *error
  /dead-letters/replay:
    post:
      operationId: replay
      summary: Give dead letters one more attempt
      description: &choosing Choose them in exactly one way, by `id`, by a filter or with `all`. An empty value is refused.
      parameters: &target
        [{$ref: "#/components/parameters/ids"}, {$ref: "#/components/parameters/all"},
         *consumer, *topic, *key, *reason, *code, *errorGroup, *since, *until, *q,
         {$ref: "#/components/parameters/failedBy"}, {$ref: "#/components/parameters/atMost"}]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                why: &why {type: string, maxLength: 1000, description: Kept in the history}
                waitSeconds: &wait {type: integer, minimum: 0, maximum: 60, default: 0, description: How long to wait for the outcomes}
                payload: {type: object, additionalProperties: true, description: "Takes the place of one unreadable event's value. It needs the event's id, and why"}
                acceptNewIdentities:
                  type: boolean
                  description: Lets events post under other identities than an attempt that may have reached SAP. Each must be named by id and marked identity-changed
      responses: &decided
        "200":
          description: The requests are stored, and are carried out even if no adapter runs now.
          content: {application/json: {schema: {$ref: "#/components/schemas/Outcome"}}}
        "202": &awaitsApproval
          description: Nothing is done yet. It waits for a second person's approval.
          content:
            application/json:
              schema: {type: object, required: [approval, title, expires], properties: {approval: {type: string}, title: {type: string}, expires: {type: string, format: date-time}}}
        default: *error
  /dead-letters/discard:
    post:
      operationId: discard
      summary: Drop dead letters for good, and release the events behind them
      description: *choosing
      parameters: *target
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, additionalProperties: false, required: [why], properties: {why: *why, waitSeconds: *wait}}
      responses: *decided
  /dead-letters/release:
    post:
      operationId: release
      summary: Post one dead letter although the mapping's require stops it
      parameters:
        - {name: id, in: query, required: true, schema: *id, description: A dead letter that has `releasable`}
        - {$ref: "#/components/parameters/failedBy"}
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, additionalProperties: false, required: [why], properties: {why: *why, waitSeconds: *wait}}
      responses: *decided
  /limits:
    get:
      operationId: listLimits
      summary: How much of each limit the group has used
      responses:
        "200": {description: By name, content: {application/json: {schema: {type: array, items: &limitStatus {$ref: "#/components/schemas/Limit"}}}}}
        default: *error
  /limits/backlog:
    get:
      operationId: readBacklog
      summary: What a topic's backlog would post, and the grant that it needs. Only `run` serves this path
      description: It waits up to a minute. While the reply has neither `outlook` nor `error`, ask again with its `began`.
      parameters:
        - &pausedTopic {name: topic, in: query, schema: {type: string}, description: "If left out, the one that a limit has paused"}
        - &route {name: route, in: query, schema: {type: string}, description: A route of the mapping}
        - *key
        - *since
        - *until
        - &minAmount {name: minAmount, in: query, schema: {type: string}, example: "10000", description: Events with an item of at least this size}
        - &minCurrency {name: currency, in: query, schema: {type: string}, description: "That of minAmount. Alone, it chooses the events with any amount in it"}
        - {name: began, in: query, schema: {type: string}, description: Takes a reading that began at this time or later. If left out it starts one}
      responses:
        "200": {description: The reading so far, content: {application/json: {schema: {$ref: "#/components/schemas/BacklogReading"}}}}
        default: *error
  /limits/grant:
    post:
      operationId: grant
      summary: Let more pass a limit, once and within a day
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [limit, more, why]
              properties:
                limit: {type: string}
                more: {type: string, example: "250000.00", description: "A sum in the limit's currency, or a number of items"}
                why: *why
      responses:
        "200": {description: The limit with the grant, content: {application/json: {schema: *limitStatus}}}
        "202": *awaitsApproval
        default: *error
  /limits/set-aside:
    post:
      operationId: setAside
      summary: Make dead letters of a part of a paused topic's backlog, without posting it
      description: Choose the events by a filter or with `all`. An empty value is refused.
      parameters: [*pausedTopic, *route, *key, *since, *until, *minAmount, *minCurrency, {name: all, in: query, schema: {type: boolean, enum: [true]}}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [why, ends]
              properties:
                why: *why
                ends: {type: array, items: {type: integer, format: int64}, description: Those of the outlook that was seen. Later events are left alone}
                keepPaused: {type: boolean, description: Leaves the limit's pause in force}
      responses:
        "200":
          description: The events become dead letters when the topic goes on
          content: {application/json: {schema: {type: object, required: [paused], properties: {paused: {type: boolean}}}}}
        default: *error
  /history:
    get:
      operationId: listHistory
      summary: Who did what, when, why and with what outcome
      parameters:
        - {name: event, in: query, schema: *id}
        - {name: verb, in: query, schema: &verb {$ref: "#/components/schemas/Verb"}}
        - {name: who, in: query, schema: &text {type: string}}
        - {name: q, in: query, schema: *text, description: "Looked for in the key, the event's id, the name and the reason, in any case"}
        - *key
        - *since
        - *until
        - *offset
        - *limit
      responses:
        "200":
          description: Pending actions, and then the rest, newest first
          content:
            application/json:
              schema:
                type: object
                required: [actions, total]
                properties:
                  actions: &actions {type: array, items: {$ref: "#/components/schemas/Action"}}
                  total: &count {type: integer, format: int64}
        default: *error
  /actions/{id}:
    get:
      operationId: getAction
      summary: How far one action has come, and what has become of each of its requests
      parameters:
        - {name: id, in: path, required: true, schema: *text, description: "The `action` of a reply, or a ticket up to its first hyphen"}
        - *offset
        - *limit
      responses:
        "200": {description: The action now, content: {application/json: {schema: {$ref: "#/components/schemas/ActionStatus"}}}}
        default: *error
  /approvals:
    get:
      operationId: listApprovals
      summary: The requests that wait for a second person, and those that were answered or expired lately
      responses:
        "200":
          description: Newest first
          content:
            application/json:
              schema:
                type: object
                required: [required, requests]
                properties:
                  required: {type: boolean, description: False while approvals are off}
                  requests: {type: array, items: &approval {$ref: "#/components/schemas/Approval"}}
        default: *error
  /approvals/{id}:
    get:
      operationId: getApproval
      summary: A request, with its events and money while it waits
      parameters: &approvalID [{name: id, in: path, required: true, schema: *text}]
      responses:
        "200": {description: What an approval would cover, content: {application/json: {schema: {$ref: "#/components/schemas/Review"}}}}
        default: *error
  /approvals/{id}/approve:
    post:
      operationId: approve
      summary: Approve another person's request, which is then carried out
      parameters: *approvalID
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, additionalProperties: false, required: [seen], properties: {seen: {type: string, description: As getApproval gave it}, why: *why}}
      responses:
        "200": {description: It is approved, content: {application/json: {schema: {$ref: "#/components/schemas/Outcome"}}}}
        default: *error
  /approvals/{id}/refuse:
    post:
      operationId: refuse
      summary: Refuse a request, or withdraw your own
      parameters: *approvalID
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, additionalProperties: false, required: [why], properties: {why: *why}}}}
      responses:
        "200": {description: It is refused, content: {application/json: {schema: *approval}}}
        default: *error
  /pause:
    post:
      operationId: pause
      summary: Pause one topic, or the whole group, beside any other pause
      parameters: [*topic]
      requestBody: &brakeBody
        content: {application/json: {schema: {type: object, additionalProperties: false, properties: {why: *why}}}}
      responses: &braked
        "200":
          description: The pauses that are now in force
          content: {application/json: {schema: &brakes {type: array, items: {$ref: "#/components/schemas/Brake"}}}}
        default: *error
  /resume:
    post:
      operationId: resume
      summary: Lift every pause, those of one topic, or those that are named
      parameters:
        - *topic
        - {name: pause, in: query, schema: {type: array, items: *text}, description: "A pause's ticket. It does not go with `topic`"}
      requestBody: *brakeBody
      responses: *braked
  /integrity:
    get:
      operationId: getIntegrity
      summary: The latest integrity check
      responses:
        "200": {description: The verdict, content: {application/json: {schema: {$ref: "#/components/schemas/Integrity"}}}}
        default: *error
  /snapshots/{root}:
    get:
      operationId: getSnapshot
      summary: A root's snapshot. Only `snapshots run` serves this path
      parameters:
        - {name: root, in: path, required: true, schema: {type: string}}
        - {name: transaction, in: query, description: The newest if left out, schema: {type: integer, format: int64, minimum: 0}}
      responses:
        "200":
          description: The bare document, with its numbers as the source wrote them
          headers: {Snapshot-Transaction: {description: Its transaction, schema: {type: integer, format: int64}}}
          content: {application/json: {schema: {type: object, additionalProperties: true}}}
        "404": *error
        "410": *error
        default: *error

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: Made with `fscd-adapter token NAME`}

  responses:
    Error:
      description: >-
        400 a wrong request, 401 no login, 403 the wrong role or another site's request, 404 no such event,
        409 more dead letters than `atMost`, 413 a body over 1 MiB, 503 Kafka does not answer.
      content: {application/json: {schema: {type: object, required: [error], properties: {error: *text}}}}

  parameters:
    state: {name: state, in: query, schema: {type: string, default: dead, enum: [dead, retrying, waiting, replaying, discarding, all]}}
    consumer: {name: consumer, in: query, schema: *text, description: "`adapter`, or the name of another consumer"}
    topic: {name: topic, in: query, schema: *text, description: A source topic}
    key: {name: key, in: query, schema: *text, description: A whole policy or claim number}
    reason: {name: reason, in: query, schema: *text, example: rejected}
    code: {name: code, in: query, schema: *text, allowEmptyValue: true, example: ZFSCD/017, description: Empty matches a cause with no code}
    error: {name: error, in: query, schema: *text, description: The id of one of a cause's errors}
    since: {name: since, in: query, schema: *text, description: "Inclusive. RFC 3339, a date, or an age such as `2h`"}
    until: {name: until, in: query, schema: *text, description: "Exclusive. RFC 3339, a date, or an age such as `2h`"}
    q: {name: q, in: query, schema: *text, description: "Looked for in the id, key, event id, reason, code and error, in any case"}
    offset: {name: offset, in: query, schema: {type: integer, minimum: 0, default: 0}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 50}}
    ids: {name: id, in: query, schema: {type: array, items: *id}}
    all: {name: all, in: query, schema: {type: boolean, enum: [true]}, description: Every open dead letter}
    failedBy: {name: failedBy, in: query, schema: *text, description: Leaves alone what has failed after this time}
    atMost: {name: atMost, in: query, schema: {type: integer, minimum: 1}, description: Does nothing if more than this many match}

  schemas:
    ID: {type: string, example: "ipm.events:3:1042"}
    Verb: {type: string, enum: [replay, discard, inject, repost, pause, resume, accept-mapping, accept-system, recover, erase, mapping, limit, grant, set-aside, dismiss, resend, ask, approve, refuse, approvals]}
    User:
      type: object
      required: [name, role]
      properties: {name: *text, role: {type: string, enum: [viewer, operator]}, account: {type: string, description: The provider's id for the user}}
    Money:
      type: object
      required: [totals, unknown]
      properties:
        totals:
          type: array
          items:
            type: object
            properties: {currency: *text, items: *count, amount: *text, debit: *text, credit: *text}
        unknown: {type: integer, description: "Events whose amount is not known, and so not in the totals"}
    Event:
      type: object
      required: [id, consumer, topic, partition, offset, key, reason, error, attempts, waiting, state, time]
      properties:
        id: *id
        consumer: *text
        topic: *text
        partition: *count
        offset: *count
        key: *text
        reason: *text
        code: *text
        error: *text
        attempts: *count
        waiting: {type: integer, description: Later events of the key that wait behind this one}
        held: *money
        heldBehind: *money
        estimated: {type: boolean, description: "It has had no attempt, and was read and mapped only for `held`"}
        state: {type: string, enum: [dead, retrying, waiting, replaying, discarding]}
        eventId: *text
        time: &time {type: string, format: date-time}
        failedAt: *time
        due: *time
        behind: *id
        releasable: {type: string, description: "The money that a release would post, if only the mapping's require stops the event"}
        version: {type: integer, description: Rises each time the event becomes a dead letter}
    Detail:
      allOf:
        - &event {$ref: "#/components/schemas/Event"}
        - type: object
          required: [payload, headers, failures, followers, history]
          properties:
            payload: *text
            payloadBase64: {type: boolean, description: "The payload is not UTF-8, and is given in Base64"}
            format: {type: string, enum: [schema-registry, connect], description: The payload is decoded from this format}
            rawBase64: {type: string, description: "The record's own bytes, if the payload is decoded"}
            undecoded: {type: string, description: Why the payload could not be decoded}
            payloadLost: {type: boolean, description: "The record was too large to copy, and retention has removed it"}
            corrected: &flag {type: boolean}
            correction: {type: string, description: "An operator's payload that waits to be delivered in its place"}
            recorded: {type: boolean, description: "The payload is the ledger's entry, whose rows a repost sends"}
            itemsOnly: {type: boolean, description: The event leaves the insurance object alone}
            headers: {type: array, items: {type: object, properties: {name: *text, value: *text}}}
            failures:
              type: array
              description: The first attempt and the latest few, oldest first
              items:
                type: object
                properties: {at: *time, reason: *text, code: *text, system: *text, error: *text, messages: &texts {type: array, items: *text}}
            ahead: *event
            followers: *events
            history: *actions
    Cause:
      type: object
      required: [consumer, reason, code, count, waiting, oldest, error]
      properties:
        consumer: *text
        reason: *text
        code: *text
        count: *count
        waiting: *count
        held: *money
        heldBehind: *money
        oldest: *time
        error: {type: string, description: That of the oldest}
        errors:
          type: array
          description: The five commonest. Errors that differ only in numbers of five or more digits count as one
          items: {type: object, required: [id, text, count], properties: {id: *text, text: *text, count: *count}}
        otherErrors: {type: integer, description: How many more there are}
    Order:
      type: object
      required: [ticket, who, at]
      properties:
        ticket: *text
        who: *text
        verified: {type: boolean, description: A login vouches for the name}
        approvedBy: {type: string, description: "The second person, where one was needed"}
        why: *text
        at: *time
    Action:
      allOf:
        - &order {$ref: "#/components/schemas/Order"}
        - type: object
          required: [verb, outcome]
          properties:
            verb: *verb
            outcome: {type: string, enum: [pending, started, posted, ignored, failed, applied, superseded]}
            ended: *time
            event: *id
            key: *text
            eventId: *text
            detail: *text
            count: *count
            held: *money
            corrected: *text
            newIdentities: *flag
            released: *text
    Limit:
      type: object
      description: Its quantities are sums in the currency or, without one, numbers of items.
      required: [name, most, per, used, granted, left, percent, stops]
      properties:
        name: *text
        topic: *text
        currency: *text
        most: *text
        per: *text
        used: {type: string, description: Without what was posted on grants}
        granted: {type: string, description: What is left of the grants}
        left: {type: string, description: All that may still be posted}
        percent: *count
        stops:
          type: array
          description: The topics that it has paused, each with the event that had no room
          items: {type: object, required: [topic, since, event, needs], properties: {topic: *text, since: *time, event: *id, needs: *text}}
    BacklogPart:
      type: object
      required: [events, money]
      properties:
        route: *text
        events: *count
        money: {type: object, additionalProperties: true, description: "`totals` for each currency, and how many amounts are `unknown`"}
        first: *time
        last: *time
    BacklogReading:
      type: object
      required: [began, read]
      properties:
        began: *time
        read: *count
        error: *text
        outlook:
          type: object
          required: [topic, ends, all, chosen, routes, largest, setAside, nothingNew, unmapped, needs]
          properties:
            topic: *text
            ends: {type: array, items: *count, description: The offset up to which each partition was read}
            all: &backlogPart {$ref: "#/components/schemas/BacklogPart"}
            chosen: *backlogPart
            setAside: *backlogPart
            routes: {type: array, items: *backlogPart}
            largest:
              type: array
              items: {type: object, properties: {id: *id, key: *text, route: *text, time: *time, amount: *text, currency: *text}}
            nothingNew: {type: integer, description: Events that are ignored or were sent before}
            unmapped: {type: integer, description: Events that cannot be read or mapped now}
            needs:
              type: array
              items:
                type: object
                required: [limit, adds]
                properties:
                  limit: *limitStatus
                  adds: *text
                  lacks: {type: string, description: "The grant that the backlog needs, if any"}
                  restLacks: {type: string, description: The same without the chosen events}
    ActionStatus:
      allOf:
        - *order
        - type: object
          required: [id, verb, total, results, ended, requests]
          properties:
            id: *text
            verb: *verb
            total: *count
            results: {type: object, additionalProperties: *count, description: How many requests have each result}
            ended: {type: boolean, description: No request is pending or retrying}
            obstacles: *texts
            requests:
              type: array
              description: Failures first
              items:
                allOf:
                  - {$ref: "#/components/schemas/Action"}
                  - type: object
                    required: [result]
                    properties:
                      result: {type: string, enum: [failed, retrying, pending, unknown, superseded, ignored, posted, done]}
                      otherError: {type: boolean, description: The event is a dead letter with another error than the time before}
    Brake:
      allOf:
        - *order
        - {type: object, required: [topic], properties: {topic: {type: string, description: Empty for the whole group}}}
    Approval:
      type: object
      required: [id, status, verb, title, asked, expires]
      properties:
        id: *text
        status: {type: string, enum: [waiting, approved, refused, expired]}
        verb: *verb
        title: *text
        terms: *texts
        asked: &signed {type: object, required: [who, at], properties: {who: *text, why: *text, at: *time}}
        expires: *time
        answered: *signed
    Review:
      allOf:
        - *approval
        - type: object
          required: [money, seen]
          properties:
            letters:
              type: array
              items: {allOf: [*event, {type: object, properties: {overrides: *texts, correction: *text, releases: *text}}]}
            settled: {type: array, items: *id, description: "Asked for too, but settled or failed again since"}
            repost: {type: object, additionalProperties: true, description: The plan of a repost}
            money: {$ref: "#/components/schemas/Money"}
            seen: {type: string, description: Stands for all of this. An approval must repeat it}
            obstacle: {type: string, description: Why the caller cannot approve it}
    Outcome:
      type: object
      required: [total, queued, posted, ignored, failed, applied, superseded, pending]
      properties:
        action: {type: string, description: "The id for /actions/{id}"}
        total: *count
        queued: *count
        posted: *count
        ignored: {type: integer, description: "Replays that sent nothing, because the mapping now ignores their events"}
        failed: {type: integer, description: Replays that are dead letters again}
        applied: {type: integer, description: "Discards, and replays that go on as retries"}
        superseded: {type: integer, description: Requests that came second to another}
        pending: {type: integer, description: Requests that are stored and have no outcome yet}
        failures: {type: array, items: {type: object, properties: {id: *id, key: *text, error: *text}}}
        obstacles: *texts
        notes: *texts
    Backlog:
      type: object
      required: [lag, dead, retrying, waiting]
      properties: {lag: *count, dead: *count, retrying: *count, waiting: *count, held: *money, oldest: *time}
    Health:
      type: object
      required: [verdict, findings]
      properties:
        verdict: &level {type: string, enum: [must-act, paused, delayed, unknown, ok]}
        findings:
          type: array
          description: The most urgent first
          items:
            type: object
            required: [kind, level, what, advice]
            properties:
              kind: *text
              level: *level
              consumer: *text
              topic: *text
              system: *text
              stops: {type: boolean, description: "It keeps its topic, or with none every topic, from being posted"}
              pause: {type: string, description: The ticket of the pause that it is about}
              by: *text
              what: *text
              detail: *text
              since: *time
              money: *money
              advice: *text
              command: *text
              link: {type: object, properties: {text: *text, path: *text, acts: *flag}}
    Status:
      type: object
      required: [group, known, running, instances, systems, brakes, at, topics, backlog, causes, stuck, stuckKeys]
      properties:
        group: *text
        known: {type: boolean, description: Something has used the group on these brokers}
        running: *flag
        instances:
          type: array
          items:
            type: object
            properties:
              consumer: *text
              name: *text
              started: *time
              at: *time
              outcomes: &counts {type: object, nullable: true, additionalProperties: *count}
        systems:
          type: array
          items:
            type: object
            properties:
              consumer: *text
              name: *text
              state: {type: string, enum: [up, down, hanging, was-down, not-called]}
              down: *flag
              since: *time
              cause: *text
              fault: {type: string, enum: [login, configuration, all-events-fail]}
              topics: *texts
              untried: *flag
              answered: *time
              hanging: *time
              unsent: {type: object, additionalProperties: {type: object, properties: {events: *count, money: *money}}}
              reach: *time
        health: {$ref: "#/components/schemas/Health"}
        brakes: *brakes
        broken: {type: array, items: *text, description: Topics that are lost or are not those that the offsets belong to}
        at: *time
        topics:
          type: array
          items:
            allOf:
              - &backlog {$ref: "#/components/schemas/Backlog"}
              - type: object
                properties:
                  consumer: *text
                  topic: *text
                  paused: *flag
                  partitions:
                    type: array
                    items:
                      type: object
                      properties:
                        partition: *count
                        owner: *text
                        lag: *count
                        stalled: *time
                        blocker: {type: object, properties: {offset: *count, key: *text, since: *time}}
        backlog: *backlog
        causes: *causes
        stuck: *events
        stuckKeys: *count
    Postings:
      type: object
      required: [items, more, notes]
      properties:
        items:
          type: array
          items:
            type: object
            required: [key, eventId, sentAt, mapping, row]
            properties:
              key: *text
              eventId: *text
              sentAt: *time
              mapping: *text
              row: &row {type: object, additionalProperties: {type: string}, description: SAP's fields as they were sent}
              topic: *text
              answer: {type: string, enum: [stored, duplicate]}
              erased: *flag
        more: {type: boolean, description: The limit has left items out}
        notes: &notes {type: array, items: *text, description: What the result may lack}
    PostedTotals:
      type: object
      required: [totals, notes, timeZone]
      properties:
        totals:
          type: array
          items:
            type: object
            required: [CURR, items, amount, debit, credit]
            additionalProperties: true
            description: "Each field of `by`, `CURR`, `amount`, `debit` and `credit` as texts, and `items` as a number"
        notes: *notes
        timeZone: *text
    Timeline:
      type: object
      required: [key, events, more, unsearched, notes]
      properties:
        key: *text
        events:
          type: array
          items:
            type: object
            required: [id, time, stage, steps, items]
            properties:
              id: {$ref: "#/components/schemas/ID"}
              eventId: *text
              time: *time
              stage: {type: string, enum: [unread, sending, posted, reported, ignored, skipped, waiting, retrying, dead, replaying, discarding, discarded]}
              parked: {$ref: "#/components/schemas/Event"}
              steps:
                type: array
                items:
                  type: object
                  properties: {at: *time, outcome: *text, repeat: *flag, reason: *text, code: *text, action: {$ref: "#/components/schemas/Action"}}
              mapping: *text
              items: {type: array, items: {type: object, properties: {row: *row, answer: {type: string, enum: [stored, duplicate, unsure, ""]}}}}
              moreItems: *count
              erased: *flag
        more: {type: boolean, description: The key has further events}
        unsearched: {type: integer, description: Unread records that were too many to search}
        notes: *notes
    Sample:
      type: object
      required: [at, throughput, lag, parked]
      properties:
        at: *time
        throughput: {type: number, description: Events posted a second}
        lag: *count
        parked: {type: integer, description: "Retrying, waiting or dead"}
    Integrity:
      type: object
      required: [verdict, headline, stale]
      properties:
        verdict: &verdict
          type: string
          enum: [clear, settled, under-way, gaps, not-yet-known]
          description: "`clear` says that every event of the period is posted or ignored; `settled`, that the others were discarded or dismissed"
        headline: *text
        stale: {type: boolean, description: "The next check is long overdue, so the verdict is `gaps` or `not-yet-known`"}
        check:
          type: object
          properties:
            checkedAt: *time
            intervalNanoseconds: *count
            verdict: *verdict
            headline: *text
            zone: *text
            from: *time
            to: *time
            figures: &figures
              type: object
              description: "`events` is the sum of the others"
              properties: {events: *count, posted: *count, ignored: *count, underWay: *count, stuck: *count, discarded: *count, dismissed: *count, missing: *count}
            since: *time
            verifiedThrough: *time
            witnesses: {type: array, nullable: true, items: {type: object, properties: {name: *text, through: *time, behind: *flag}}}
            days: {type: array, nullable: true, items: {type: object, properties: {from: *time, to: *time, verdict: *verdict, figures: *figures}}}
            stages:
              type: array
              nullable: true
              items:
                type: object
                properties: {start: *time, events: *count, posted: *count, ignored: *count, underWay: *count, stuck: *count, discarded: *count, dismissed: *count, missing: *count}
            pending: *count
            held: {type: array, nullable: true, items: {type: object, properties: {topic: *text, events: *count}}}
            open: *counts
            causes: {type: array, nullable: true, items: {type: object, properties: {cause: *text, title: *text, next: *text, events: *count, since: *time}}}
            gaps:
              type: array
              nullable: true
              items:
                type: object
                properties: {eventId: *text, digest: *text, topic: *text, key: *text, stage: *text, cause: *text, since: *time, recoveries: *count, record: *text, detail: *text}
            closed:
              type: array
              nullable: true
              items:
                type: object
                properties: {eventId: *text, digest: *text, topic: *text, key: *text, since: *time, record: *text, how: *text, at: *time, detail: *text}
