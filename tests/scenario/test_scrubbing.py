import json

import pytest
import yaml

from kubevet.cluster import kinds
from kubevet.cluster.echoes import LEFT_OUT
from kubevet.cluster.errors import ApiError
from kubevet.diagnosis.snapshot import Snapshot
from kubevet.errors import KubevetError
from kubevet.scenario import evidence
from kubevet.scenario.fields import field_that
from kubevet.scenario.scrubbing import names_credential, scrubbed, scrubbed_table
from kubevet.scenario.sent_secrets import SentSecrets

LEAKS = [
    "args: [--password, s3cr3t]",
    '["--db-password", "s3cr3t"]',
    "['--api-key', 's3cr3t']",
    "args:\n  - --token\n  - 's3cr3t'",
    "agent -password s3cr3t",
    "redis://:s3cr3t@host",
    "amqp://bob:p@s3cr3t@host/vhost",
    "https://s3cr3t@git.example/repo",
    "| password | s3cr3t |",
    "aws_secret_access_key = s3cr3t",
    "aws_session_token\t=\ts3cr3t",
    'password = "two words s3cr3t"',
    r'"password": "a\"s3cr3t"',
    r'"{\"password\":\"s3cr3t\"}"',
    "password: |\n  s3cr3t",
    "DB_PASS=s3cr3t",
    "passphrase => 's3cr3t'",
    '{"name": "DB_PASSWORD", "value": "s3cr3t"}',
    "- name: Authorization\n  value: Basic s3cr3t",
    "- name: Authorization\n  value: Bearer s3cr3t",
]


@pytest.mark.parametrize("text", LEAKS)
def test_a_credential_is_left_out_and_what_follows_stays(text):
    once = scrubbed(f"{text}\nthe next line")
    assert "s3cr3t" not in once
    assert once.endswith("\nthe next line")
    assert scrubbed(once) == once


def test_a_short_password_is_one_too():
    assert scrubbed("password=abc next") == f"password={LEFT_OUT} next"


@pytest.mark.parametrize(
    "text",
    [
        'secret "registry-login" not found',
        "automountServiceAccountToken: false",
        "key: node.kubernetes.io/not-ready",
        "topologyKey: kubernetes.io/hostname",
        "serviceAccountToken:\n  expirationSeconds: 3607",
        "[--password-stdin, --token-file, /etc/token, --password, --verbose]",
        "docker-pullable://nginx:1.27@sha256:0123",
        "https://10.0.0.1:6443/api",
        "bypass: allowed",
    ],
)
def test_what_a_diagnosis_needs_stays(text):
    assert scrubbed(text) == text


@pytest.mark.parametrize("unit", ["-", "--key-", "eyJ-", "://a:", "token ", " ", "\\", "A "])
def test_a_long_run_is_read_through(unit):
    """In quadratic time, this many would take many minutes."""
    text = "-----BEGIN " + unit * (200_000 // len(unit))
    assert scrubbed(f"{text}\npassword=s3cr3t").endswith(f"\npassword={LEFT_OUT}")


def test_tables_by_row_and_by_column():
    by_row = [["name", "value"], ["password", "x"], ["url", "redis://:x@host"], ["size", "3"]]
    assert [row[1] for row in scrubbed_table(by_row)] == [
        *("value", LEFT_OUT, f"redis://{LEFT_OUT}@host", "3")
    ]
    assert scrubbed_table([["user", "API key"], ["bob", "x"]])[1] == ["bob", LEFT_OUT]
    assert scrubbed_table([["db_password", "x"]]) == [["db_password", LEFT_OUT]]


@pytest.mark.parametrize("leak", LEAKS)
def test_saved_objects_hide_it_however_yaml_quotes_it(tmp_path, leak):
    texts = [f"{start}{leak}" for start in ("", "é\n", "x " * 36, "a: b\n")]
    spec = {"texts": texts, "args": ["--password", "s3cr3t"]}
    spec |= {"env": ["A=s3cr3t"], "nested": {"env": {"A": "s3cr3t"}}}
    job = kinds.JOB({"metadata": {"name": "j", "namespace": "box"}, "spec": spec})
    (path,) = evidence.save(None, Snapshot(["box"], [job]), tmp_path)
    assert "s3cr3t" not in path.read_text()
    assert yaml.safe_load(path.read_text())["spec"]["args"] == LEFT_OUT


def test_a_mismatch_does_not_quote_a_password():
    obj = kinds.CONFIG_MAP({"metadata": {"name": "c"}, "data": {"password": "s3cr3t"}})
    seen = field_that("data.password", "equal to", "x").objection(obj)
    assert seen == "ConfigMap c has something else there"


@pytest.mark.parametrize("path", ["spec.env[0].value", "spec.env[*].value", "spec", "data.file"])
def test_a_mismatch_does_not_quote_what_may_hold_one(path):
    spec = {"env": [{"name": "A", "value": "s3cr3t"}], "args": ["-ps3cr3t"], "image": "web"}
    obj = kinds.CONFIG_MAP({"metadata": {"name": "c"}, "spec": spec, "data": {"file": "a s3cr3t"}})
    assert "s3cr3t" not in field_that(path, "equal to", "x").objection(obj)
    assert field_that("spec.image", "equal to", "x").objection(obj) == 'ConfigMap c has "web"'


PROBE = {"httpGet": {"path": "/h?k=CANARY", "httpHeaders": [{"name": "X", "value": "CANARY"}]}}
CONTAINER = {"image": "web", "env": [{"name": "DB", "value": "CANARY"}], "livenessProbe": PROBE}
THEIRS = {
    "metadata": {
        "name": "api",
        "namespace": "box",
        "labels": {"kubevet.dev/run": "1"},
        "annotations": {"deploy/hook": "https://h.example/CANARY", "a/hookName": "CANARY"},
    },
    "spec": {"containers": [CONTAINER], "newField": "CANARY", "pin": "73737373"},
    "data": {"password": "CANARY", "app.ini": "pw = CANARY"},
}


@pytest.mark.parametrize("kind", [kinds.SECRET, kinds.CONFIG_MAP, kinds.POD], ids=lambda k: k.name)
@pytest.mark.parametrize("relation", ["equal to", "at least"])
@pytest.mark.parametrize(
    "path",
    [
        *("data", "data.password", 'data."password"', "data.password | @", "spec", "@"),
        *("contains(data, 'password')", "contains(spec.containers[0].env[0], 'value')"),
        *("abs(spec.newField)", "to_number(spec.pin)", "metadata.annotations.*", "spec.newField"),
        "values(data)[1]",
    ],
)
def test_neither_a_mismatch_nor_an_error_quotes_unlisted_text(kind, relation, path):
    try:
        said = field_that(path, relation, "3").objection(kind(THEIRS)) or ""
    except KubevetError as error:
        said = str(error)
    assert "CANARY" not in said and "7373" not in said


def test_the_text_of_the_suites_own_template_is_quoted():
    pod = kinds.POD(THEIRS | {"metadata": {"name": "p", "uid": "1"}})
    assert "CANARY" in field_that("spec.newField", "equal to", "x", None, {"1"}).objection(pod)


def test_evidence_has_only_listed_text_even_of_our_copies(tmp_path):
    (path,) = evidence.save(None, Snapshot(["box"], [kinds.JOB(THEIRS)]), tmp_path)
    assert "CANARY" not in path.read_text() and "image: web" in path.read_text()


@pytest.mark.parametrize(
    "said",
    [
        'Secret "s" is invalid: data[PIN:9x9x]: Invalid value: "PIN:9x9x": a valid config key',
        'containers[0].env[0].name: Invalid value: "PIN=9x9x": a valid environment variable name',
    ],
)
def test_a_value_that_has_slipped_into_a_name_is_not_quoted(said):
    refusal = ApiError("POST", 422, json.dumps({"message": said}).encode())
    assert refusal.message == said.replace("9x9x", LEFT_OUT)


SENT = {
    "metadata": {"name": "app-1"},
    "data": {"key": "c2VzYW1lLTQy"},
    "args": ["--pin=4711", "denied"],
    "env": [{"name": "PW", "value": "Tr0ub4dor"}, {"name": "APP", "value": "app-1"}],
}


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("no inline credential: PW=Tr0ub4dor", "no inline credential: PW=(left out)"),
        ("Tr0ub4dor is too weak for app-1", "(left out) is too weak for app-1"),
        ("has c2VzYW1lLTQy, that is sesame-42", "has (left out), that is (left out)"),
        ('denied: "4711" in --pin=4711', 'denied: "(left out)" in (left out)'),
    ],
)
def test_a_refusal_does_not_repeat_a_value_that_was_sent(said, shown):
    refusal = ApiError("POST", 403, json.dumps({"message": said}).encode(), sent=SENT)
    assert (refusal.message, str(refusal).endswith(shown)) == (shown, True)


@pytest.mark.parametrize(
    "command",
    [
        "mysql -uroot -pZZ9x -e select",
        "redis-cli -a ZZ9x ping",
        "curl -u admin:ZZ9x localhost",
        "sqlcmd -U sa -P ZZ9x",
        "app --dsn root:ZZ9x@tcp(db:3306)/x",
        "wget http://u:a/ZZ9x@gateway:9091",
        "app dbPwd=ZZ9x",
    ],
)
def test_a_password_in_a_steps_command_is_left_out(command):
    once = scrubbed(f'the command "{command}" succeeds in the workload')
    assert "ZZ9x" not in once and once.endswith('" succeeds in the workload')
    assert scrubbed(once) == once


@pytest.mark.parametrize(
    "command", ["ls -al /data", "mkdir -p /tmp/x", "nc -l -p 80", "id -u", "wget http://web:80/a@b"]
)
def test_an_ordinary_command_stays_as_it_is(command):
    text = f'the command "{command}" succeeds in the workload'
    assert scrubbed(text) == text


def test_what_was_sent_as_a_secret_is_left_out_and_ordinary_words_stay():
    plain = {"ENV": "production", "PORT": "543210", "APP": "my-shop", "USE_TOKEN": "false"}
    secret = {"K": 'q"uoted7', "password": "changeme", ".env": "A=visible\nDB_PASS='in-a-file'"}
    env = [{"name": "API_KEY", "value": "in-a-variable"}, {"name": "HOST", "value": "db.prod"}]
    sent = SentSecrets(names_credential)
    sent.learn({"kind": "Secret", "stringData": plain | secret, "data": {"K": "ZW5jb2RlZC0x"}})
    sent.learn({"kind": "Secret", "stringData": [], "data": {"K": 7, "L": "/w=="}})
    pod = {"containers": [{"name": "main", "env": env}]}
    sent.learn({"kind": "Pod", "metadata": {"name": "my-shop"}, "spec": pod})
    for value in ('q"uoted7', r"q\"uoted7", "changeme", "in-a-file", "in-a-variable", "encoded-1"):
        assert sent.taken_from(f"with {value} failed") == f"with {LEFT_OUT} failed"
    harmless = " ".join([*plain.values(), "visible db.prod"])
    assert sent.taken_from(harmless) == harmless
