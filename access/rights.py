"""Who may do what."""

from enum import StrEnum


class Right(StrEnum):
    VIEW = "access.view"
    OPERATE = "access.operate"
    APPROVE = "access.approve"
    TREASURY = "access.treasury"
    CONFIGURE = "access.configure"
    RAW = "access.raw"


RIGHT_LABELS = {
    Right.VIEW: "see pages and reports",
    Right.OPERATE: "upload files, work cases, switch sources and request returns",
    Right.APPROVE: "approve another person's request",
    Right.TREASURY: "work treasury findings and sign off a day",
    Right.CONFIGURE: "configure banks, accounts, rules and users",
    Right.RAW: "download original bank files",
}

GROUPS = {
    "viewer": {Right.VIEW},
    "operator": {Right.VIEW, Right.OPERATE, Right.RAW},
    "approver": {Right.VIEW, Right.OPERATE, Right.RAW, Right.APPROVE},
    "treasury": {Right.VIEW, Right.TREASURY, Right.RAW},
    "admin": set(Right),
}
