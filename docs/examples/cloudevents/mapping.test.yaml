tests:
  - name: an invoice needs no call, and a line of zero gives no item
    topic: ipm-life.contracts
    headers: &invoiced {ce_id: 7c1f, ce_type: com.example.contract.invoiced, ce_time: "2027-03-01T09:00:00Z"}
    event: &invoice
      contract: {number: LIFE-DE-2027-000123456, revision: 3}
      customer: {partnerId: "4711"}
      invoice:
        lines:
          - &line {lineId: 501, charge: PREMIUM, dueAt: "2027-03-31T22:30:00Z", total: {amount: 1200, currency: EUR}}
          - {<<: *line, lineId: 502, charge: FEE, total: {amount: "0.00", currency: EUR}}
          - {<<: *line, lineId: 503, charge: FEE, total: {amount: "4.50", currency: EUR}}
    expect:
      source: ""
      object: {INSOBJECT: L2027000123456, PARTNER: "0000004711"}
      items:
        - POSNR: "000000000501"
          GSFNR: TWTOY6SBDPW-0003
          ZZCONTRACT: LIFE-DE-2027-000123456
          HVORG: "1200"
          AMOUNT_TOTAL: "1200.00"
          FAEDN: 2027-04-01 # It is past midnight in Berlin.
          BUDAT: 2027-03-01
        - {POSNR: "000000000503", HVORG: "1100", AMOUNT_TOTAL: "4.50"}

  - name: the tax code changes at midnight in Berlin, and a closed period moves BUDAT
    topic: ipm-life.contracts
    headers: {<<: *invoiced, ce_time: "2026-12-30T09:00:00Z"}
    event:
      <<: *invoice
      invoice:
        lines:
          - {<<: *line, lineId: 1, charge: TAX, dueAt: "2026-12-31T22:59:59Z"}
          - {<<: *line, lineId: 2, charge: TAX, dueAt: "2026-12-31T23:00:00Z"}
    expect:
      items:
        - {TVORG: "0200", FAEDN: 2026-12-31, BUDAT: 2027-01-04}
        - {TVORG: "0210", FAEDN: 2027-01-01, BUDAT: 2027-01-04}

  - name: an amount above its ceiling is a dead letter
    topic: ipm-property.contracts
    headers: *invoiced
    event:
      <<: *invoice
      invoice: {lines: [{<<: *line, total: {amount: "100000.01", currency: EUR}}]}
    expect:
      error: PREMIUM of 100000.01 EUR is above the ceiling

  - name: a cancellation is read from its own instance, and gives a credit
    topic: ipm-property.contracts
    headers: {<<: *invoiced, ce_type: com.example.contract.cancelled}
    event: {contract: {number: PROPERTY-DE-2027-000123456, revision: 2}}
    details: {customer: {partnerId: "815"}, refunds: [*line]}
    expect:
      source: ipm-property
      path: /v2/contracts/PROPERTY-DE-2027-000123456/refunds?revision=2
      object: none
      items:
        - {VTREF: P2027000123456, HVORG: "1300", AMOUNT_TOTAL: "-1200.00"}

  - name: a quote needs no posting
    topic: ipm-life.contracts
    headers: {<<: *invoiced, ce_type: com.example.contract.quoted}
    event: {}
    expect: {ignored: true}
