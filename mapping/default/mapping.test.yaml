# Run these with `fscd-adapter mapping test --mapping mapping.yaml`.
# A test compares only the fields that it lists, but always the number of items.
tests:
  - name: an editing gives an item for each posting
    topic: ipm.events
    event: &editing {id: e1, type: editing-finished, policyNumber: P100011, editingNumber: 2}
    details: &policy
      policyholder: "4711"
      product: HOME
      paymentMethod: DIRECT_DEBIT
      postings:
        - {id: 90001, type: PREMIUM, amount: 120.5, currency: EUR, dueDate: 2027-02-01, periodFrom: 2027-01-01, periodTo: 2027-12-31}
        - {id: 90002, type: TAX, amount: "22.90", currency: EUR, dueDate: 2027-02-01, periodFrom: 2027-01-01, periodTo: 2027-12-31}
    expect:
      path: /policies/P100011/editings/2
      object: {INSOBJECT: P100011, INSOBJECTTYP: "01", PARTNER: "0000004711", ALT_PARTNER: "", PYMET: E}
      items:
        - {GPART: "0000004711", VTREF: P100011, POSNR: "000000090001", GSFNR: P100011-2, PRGRP: "02", HVORG: "1000", TVORG: "0100", AMOUNT_TOTAL: "120.50"}
        - {POSNR: "000000090002", HVORG: "1000", TVORG: "0200", AMOUNT_TOTAL: "22.90"}

  - name: another payer is debited
    topic: ipm.events
    event: *editing
    details: {<<: *policy, premiumPayer: "815"}
    expect:
      object: {ALT_PARTNER: "0000000815"}
      items: [{EMGPA: "0000000815"}, {EMGPA: "0000000815"}]

  - name: an editing with no postings still maintains its object
    topic: ipm.events
    event: *editing
    details: {<<: *policy, paymentMethod: TRANSFER, postings: []}
    expect:
      object: {PYMET: U}
      items: []

  - name: an unknown product is a dead letter
    topic: ipm.events
    event: *editing
    details: {<<: *policy, product: NO_SUCH_PRODUCT}
    expect:
      error: the table products has no row for product "NO_SUCH_PRODUCT"

  - name: a reserve change is posted as given
    topic: ics.events
    event: {id: e2, type: reserve-changed, claimNumber: C700001, positionNumber: 7}
    details: {policyholder: "4711", product: MOTOR, amount: -300, currency: EUR, bookingDate: 2027-01-15}
    expect:
      path: /claims/C700001/reserve-changes/7
      object: {INSOBJECT: C700001-R, INSOBJECTTYP: "03"}
      items:
        - {VTREF: C700001-R, POSNR: "000000000007", BLART: RS, HVORG: "3000", TVORG: "0100", AMOUNT_TOTAL: "-300.00", FAEDN: 2027-01-15}

  - name: a claim payment is a credit to the counterparty
    topic: ics.events
    event: &payment {id: e3, type: payment-released, claimNumber: C700001, positionNumber: 8}
    details: &claim {policyholder: "4711", counterparty: "99", product: MOTOR, type: PAYMENT, amount: 1250, currency: EUR, dueDate: 2027-01-15}
    expect:
      object: {INSOBJECT: C700001-P, INSOBJECTTYP: "02", ALT_PARTNER: "0000000099"}
      items:
        - {VTREF: C700001-P, GSFNR: C700001-8, BLART: CL, HVORG: "2000", TVORG: "0100", AMOUNT_TOTAL: "-1250.00", EMGPA: "0000000099"}

  - name: a recovery from the policyholder is a debit
    topic: ics.events
    event: *payment
    details: {<<: *claim, type: RECOVERY, counterparty: "0000004711"}
    expect:
      items:
        - {TVORG: "0200", AMOUNT_TOTAL: "1250.00", EMGPA: ""}

  - name: a failed payment is reported to ICS
    payment_return: {BCON_BUSSYS: ICS, VTREF: C700001-P, POSNR: "000000000008", RLGRD: "901"}
    expect:
      source: ics
      path: /rest/paymentupdate
      body: {claimNumber: C700001, positionNumber: 8, failureType: AC01}
