"""Made-up secrets in the settings where they are met. None is written out, so no scanner trips."""

import random
import re
import string

ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "l": string.ascii_letters,
    "u": string.ascii_uppercase + "234567",
    "d": string.digits,
    "h": "0123456789abcdef",
    "w": string.ascii_letters + string.digits + "_-",
    "b": string.ascii_letters + string.digits + "+/",
    "p": string.ascii_letters + string.digits + "!@#%^*-_+",
}
# <a24> is 24 random characters of alphabet "a". The last such part must not survive.
TOKENS = {
    "OpenAI": "sk-proj-<w120>",
    "Anthropic": "sk-ant-api03-<w93>AA",
    "DeepSeek": "sk-<h32>",
    "Google": "AIza<w35>",
    "xAI": "xai-<a80>",
    "Groq": "gsk_<a52>",
    "Hugging Face": "hf_<l34>",
    "AWS key id": "AKIA<u16>",
    "GitHub": "ghp_<a36>",
    "GitHub, fine-grained": "github_pat_<a22>_<a59>",
    "GitLab": "glpat-<w20>",
    "Stripe": "sk_live_<a24>",
    "Stripe webhook": "whsec_<a32>",
    "Slack": "xoxb-<d12>-<d12>-<a24>",
    "Slack webhook": "https://hooks.slack.com/services/T<u10>/B<u10>/<a24>",
    "SendGrid": "SG.<w22>.<w43>",
    "Twilio": "SK<h32>",
    "npm": "npm_<a36>",
    "PyPI": "pypi-AgEIcHlwaS5vcmc<w90>",
    "DigitalOcean": "dop_v1_<h64>",
    "Shopify": "shpat_<h32>",
    "Vault": "hvs.<w95>",
    "JWT": "eyJ<w30>.eyJ<w60>.<w43>",
}
NAMED = {
    "password in .env": "DB_PASSWORD=<a14>",
    "password in .env, with symbols": "export PGPASSWORD=<p16>",
    "password in code": 'password = "<p14>"',
    "password in JSON": '{"db": {"password": "<p14>"}}',
    "password in YAML": "  password: <a14>",
    "password in XML": "<password><a14></password>",
    "password in a URL": "postgres://app:<a14>@db.invalid/prod",
    "password in a URL, no user": "redis://:<a20>@cache.invalid:6379",
    "password in a connection string": "Server=db;User Id=app;Password=<a14>;",
    "password as an option": "mysql --password <a14> shop",
    "password for curl": "curl -u app:<a14> https://api.invalid",
    "AWS secret key": "aws_secret_access_key = <b40>",
    "Azure account key": "AccountName=shop;AccountKey=<b86>==;",
    "client secret": "client_secret: '<w32>'",
    "token in .env": "DEPLOY_TOKEN=<h40>",
    "key in .env": "MAILGUN_KEY=<h32>",
    "token in .npmrc": "//registry.invalid/:_authToken=<a36>",
    "key in a query": "https://api.invalid/v1?api_key=<h32>&page=2",
    "key in a header": "X-Api-Key: <a32>",
    "bearer token": "Authorization: Bearer <w40>",
    "basic authorization": "Authorization: Basic <b30>==",
    "private key": "-----BEGIN PRIVATE " + "KEY-----\n<b64>\n<b64>\n-----END PRIVATE KEY-----",
}
FORMS = TOKENS | NAMED


def made_up(form: str, chance: random.Random, *, off_by: int = 0) -> tuple[str, str]:
    """A text of this form, and the part of it that must be masked."""
    parts = []

    def fill(slot):
        parts.append("".join(chance.choices(ALPHABETS[slot[1]], k=int(slot[2]) + off_by)))
        return parts[-1]

    return re.sub(r"<([a-z])(\d+)>", fill, FORMS[form]), parts[-1]


def survives(secret: str, masked: str) -> bool:
    """Whether any eight characters in a row are left of it."""
    return any(secret[at : at + 8] in masked for at in range(max(1, len(secret) - 7)))
