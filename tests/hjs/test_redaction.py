import json
import pickle

import pytest

from hjs.redaction import Redaction

rules = Redaction()
words = str.split
S = "Zq7xW2vK9m"
# Joined here, so that no scanner takes this file for a leak.
KEYS = [
    "sk-" + "proj-Ab3" * 4,
    "sk_" + "live_" + "a1B2" * 6,
    "ghp_" + "a1B2" * 9,
    "AKIA" + "A1B2" * 4,
    "AIza" + "a1B2_" * 7,
    "xoxb-" + "12345-" * 4,
    "tvly-" + "dev-a1B2" * 4,
    "hf_" + "aB" * 17,
    "eyJ" + "hbGciOiJub25lIn0.eyJzdWIiOiIxIn0.c2ln",
]


@pytest.mark.parametrize(
    "name",
    words(r"""
        password db_password PGPASSWORD newPassword2 password_hash api_key apiKey X-Api-Key
        token accessToken refresh_tokens client_secret Authorization Set-Cookie pin card_pin cvv
        auth credentials private_key openai_key aws_secret_access_key db_pass card_number
        dbpass privkey JSESSIONID PHPSESSID
    """),
)
def test_secret_names(name):
    assert rules.is_secret(name)


@pytest.mark.parametrize(
    "name",
    words(r"""
        max_tokens input_tokens tokens token_count token_usage author authority key_count key
        keys sort_key public_key idempotency_key keyword shipping passenger pass_rate secretary
        session_id eos_token time_to_first_token tokenizer password_length
    """),
)
def test_other_names(name):
    assert not rules.is_secret(name)


@pytest.mark.parametrize(
    "text",
    [
        "host=db password=$ user=bob",
        "https://x.test/?a=1&access_token=$&b=2",
        "https://x.test/?sig=$&b=2",
        "url=https://x.test/?token=$",
        '{"user": "bob", "password": "$", "n": 1}',
        '{"pin":$,"n":1}',
        '{"auth":\n  "$"}',
        "Client(api_key='$', retries=3)",
        "Client(api_key=$, retries=3)",
        "[(b'authorization', b'$'), (b'a', b'b')]",
        "GET /\r\nX-Api-Key: $\r\nHost: x",
        "env['DB_PASSWORD'] = \"$\"",
        "mysql --password $ --verbose",
        "mysql --password=$ --verbose",
        "<password>$</password>",
        "sent Bearer $ twice",
        "postgresql://bob:$@db/x",
        "redis://:$@db:6379",
        "my password is $.",
        "curl -u bob:$ https://x.test",
        "https://hooks.slack.com/services/$",
        "CREATE ROLE bob WITH PASSWORD '$';",
        "CREATE USER bob IDENTIFIED BY '$';",
        "export GITHUB_PAT=$",
        r"line\npin=$",
        "API key: $",
        "Secret Key = $",
        '{"API Key": "$"}',
        "Card number: $",
        "**Password**: $",
        "`API_KEY`: $",
        "user[password]=$&a=1",
        "user%5Bpassword%5D=$&a=1",
        "next=%2Fa%3Ftoken%3D$%26b",
        "password\t=\t$",
        "password                = $",
        "\x1b[32mpin\x1b[0m=$",
        "{&quot;password&quot;:$",
        "password:\n  $\nuser: bob",
        "The password for bob is: $.",
        "my api key is $$.",
        "Incorrect API key provided: $$",
        "ENV API_KEY $$",
        "| password | $$ |",
        "machine h login bob password $$",
        '{"name":"DB_PASSWORD","value":"$"}',
        "- name: DB_PASSWORD\n  value: $\n",
        '<add key="ApiKey" value="$"/>',
        '{"kty": "OKP", "d": "$$"}',
        'form-data; name="password"\r\n\r\n$\r\n',
        "<password><![CDATA[$]]></password>",
        "1 error\npassword\n  Too short [type=short, input_value=$, input_type=str]",
        "mysql -uroot -p$ shop",
        "mysqldump -p'$' shop",
        "sshpass -p $ ssh -v h",
        "docker login -u bob -p $",
        "redis-cli -h h -a $ ping",
        "tool -password $",
        '<wsse:Password Type="text">$</wsse:Password>',
        "Command '['curl', '-u', 'bob:$']' failed",
        "bob:$@tcp(db:3306)/shop",
        r"postgres:\/\/bob:$@db",
    ],
)
def test_only_the_secret_goes(text):
    assert rules.text(text.replace("$", S)) == text.replace("$$", "$").replace("$", "[REDACTED]")


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(json.dumps({"password": f"a b {S}"})),
        json.dumps({"password": f'a"b {S}'}),
        json.dumps({"credentials": {"a": ["]", S]}}, indent=2),
        f"auth=('bob', '{S}')",
        f"password=a&{S}",
        f'password=a"{S}',
        rf"export PASSWORD=a\ {S}",
        f"password: correct horse {S}",
        f"password: |\n  {S}\n",
        f"https://api.telegram.org/bot12345:{S}/getMe",
        f"Cookie: a=1; sid={S}",
        f"Authorization=Bearer {S}",
        f"password=[REDACTED]{S}",
        f"password = '''{S}'''",
        f"postgres://bob:p@{S}@db/x",
        f"postgres://bob:p/{S}@db/x",
        f"-----BEGIN RSA PRIVATE KEY-----\n{S}\n-----END RSA PRIVATE KEY-----",
        f"-----BEGIN PRIVATE KEY-----\n{S}",
        f"Basic {S}QWxh",
    ],
)
def test_awkward_secrets(text):
    assert S not in rules.text(text)


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize(
    "frame", ["{}", "use {} now", r"a\n{}", "a%20{}", "'{}'", "\x1b[1m{}", "密钥{}"]
)
def test_provider_keys(key, frame):
    assert rules.text(frame.format(key)) == frame.format("[REDACTED]")


@pytest.mark.parametrize(
    "text",
    [
        "the bearer of bad news",
        "Basic understanding",
        "task-management-system-overview",
        '{"max_tokens": 100, "author": "Ann", "password": null}',
        "https://x.test:8443/@ann",
        "if token == expected",
        "the password is incorrect",
        "missing key: colour",
        "if not password:\n    return\n",
        "if not password:\n    raise ValueError\n",
        "token internationalization",
        '{"name": "colour", "value": "red"}',
        "docker run -p 80:80 mysql",
        "mysql -u bob -p shop",
        "login and run mkdir -p build",
        "['mysql', '-p', 'shop']",
        "sha256:" + "ab12" * 16,
    ],
)
def test_ordinary_text_stays(text):
    assert rules.text(text) == text


def test_own_rules():
    own = pickle.loads(pickle.dumps(Redaction(["iban"], [r"\d{3}-\d{4}"], keep=["pin"])))
    assert own.text("payeeIban=DE89 pin=7 call 555-0100") == (
        "payeeIban=[REDACTED] pin=7 call [REDACTED]"
    )
    assert Redaction(["account number"]).text("Account number: 7") == "Account number: [REDACTED]"
    with pytest.raises(TypeError):
        Redaction(names="iban")


# A quadratic pattern would need minutes for one of these.
@pytest.mark.timeout(30)
@pytest.mark.parametrize(
    "piece",
    [
        *words(r"""
        a eyJ eyJaaaaaa. sk- SG. :// ://a: ://a:b/ token= token=( token=& token=\ --token
    """),
        *["\\", "\\n", "%20", "token:'", 'token="\\', "Bearer ", "Basic a", " ", "pin is ", "?x-"],
        *["curl -u ", " -uu", "with password '", "token: |\n "],
        "-----BEGIN PRIVATE KEY-----END ",
        *[
            "mysql ",
            "oc login -p ",
            "<a ",
            ":a",
            "token a",
            "password:\n",
            'name=a value="\\',
            "%3Fa=",
            "a b:",
        ],
        *["<a><![CDATA[", "a\n  input_value=", ":\\/\\/a:", "@tcp(:", "\x1b[m", "password is "],
    ],
)
def test_hostile_text_takes_linear_time(piece):
    text = f"{piece * (200_000 // len(piece))}\n\n://x is bearer token={S}"
    assert rules.text(text).count("[REDACTED]") >= 1
