"""Why a bank asks for money back, and why we may say no, in plain words."""

FRAUD = "FRAD"

ASKED_BECAUSE = {
    FRAUD: "The payment is suspected to be fraud",
    "DUPL": "It was paid twice",
    "TECH": "A technical fault sent it",
    "CUST": "The payer asked for it back",
    "AGNT": "It went to the wrong bank",
    "CURR": "It was in the wrong currency",
    "UPAY": "It was not due",
    "CUTA": "It could not be applied",
    "COVR": "Its cover was cancelled or returned",
    "AM09": "The amount was wrong",
    "AC03": "It went to the wrong account",
    "NARR": "The reason is given in words",
}

REJECTED_BECAUSE = {
    "CUST": "Our client refuses",
    "NOAS": "Our client does not answer",
    "AM04": "The money is no longer there",
    "AC04": "The client's account is closed",
    "ARDT": "It has been returned already",
    "NOOR": "We never received this payment",
    "LEGL": "The law does not allow it",
    "AGNT": "We refuse",
    "NARR": "Another reason, given in the note",
}

PENDING_BECAUSE = {
    "RQDA": "We have asked our client for consent",
    "INDM": "We need an indemnity first",
    "PTNA": "We have passed the request on",
    "NARR": "Another reason, given in the note",
}
