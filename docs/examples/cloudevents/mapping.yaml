# yaml-language-server: $schema=../../../mapping/default/mapping.schema.json
#
# Two IPM instances publish CloudEvents in binary mode: id and type are headers, and the record's
# value is the data. Invoices carry all that is needed. For a cancellation, the instance is asked.
version: 1

topics:
  ipm-life.contracts: &cloudevents
    id: ${headers.ce_id}
    type: ${headers.ce_type}
    ignore: [com.example.contract.quoted]
  ipm-property.contracts: *cloudevents

site_fields:
  item:
    ZZCONTRACT: {length: 40}

tables:
  # The tax on life contracts moves to another sub transaction at the turn of the year.
  charges:
    file: charges.csv
    keys: [division, charge]
    valid_on: ${due-date}
    columns: {HVORG: 4 digits, TVORG: 4 digits, ceiling: number}
  # What arrives for a closed period is booked on the first open day.
  closed-periods:
    file: closed-periods.csv
    valid_on: ${business-date}
    columns: {first_open_day: date}

values:
  contract: ${event.contract.number}
  # The two instances number their contracts alike, so the division's letter keeps them apart.
  # LIFE-DE-2027-000123456 becomes L2027000123456.
  object-number: ${letter}${replace(split(contract, "-DE-")[1], "-", "")}
  customer: ${details.customer.partnerId}
  business-date: ${date(headers.ce_time, "Europe/Berlin")}
  due-date: ${date(item.dueAt, "Europe/Berlin")}

common:
  object:
    INSOBJECT: ${object-number}
    INSOBJECTTYP: "01"
    PARTNER: ${customer}
  item:
    GPART: ${customer}
    VTREF: ${object-number}
    POSNR: ${digits(item.lineId, 12)}
    # GSFNR holds 16 characters, too few for the contract's number. ZZCONTRACT has it in full.
    GSFNR: ${hash(contract, 11)}-${digits(event.contract.revision, 4)}
    ZZCONTRACT: ${contract}
    CCODE: "0200"
    HVORG: ${charges(division, item.charge).HVORG}
    TVORG: ${charges(division, item.charge).TVORG}
    AMOUNT_TOTAL: ${item.total.amount}
    CURR: ${item.total.currency}
    FAEDN: ${due-date}
    BUDAT: ${closed-periods().first_open_day ?? business-date}

routes:
  life-invoice: &invoice
    topic: ipm-life.contracts
    type: com.example.contract.invoiced
    details: event
    values: {division: LIFE, letter: L}
    object: {}
    items:
      each: details.invoice.lines
      when: item.total.amount != 0
      require:
        - that: abs(item.total.amount) <= charges(division, item.charge).ceiling
          message: ${item.charge} of ${item.total.amount} ${item.total.currency} is above the ceiling; ask accounting to release it

  property-invoice:
    <<: *invoice
    topic: ipm-property.contracts
    values: {division: PROPERTY, letter: P}

  life-cancellation: &cancellation
    topic: ipm-life.contracts
    type: com.example.contract.cancelled
    details:
      source: ipm-life
      path: /v2/contracts/${contract}/refunds?revision=${event.contract.revision}
    values: {division: LIFE, letter: L}
    items:
      each: details.refunds
      fields:
        AMOUNT_TOTAL: ${-item.total.amount}

  property-cancellation:
    <<: *cancellation
    topic: ipm-property.contracts
    details:
      source: ipm-property
      path: /v2/contracts/${contract}/refunds?revision=${event.contract.revision}
    values: {division: PROPERTY, letter: P}
...
