"""The keys and tokens that are recognised by their prefix.

Prefixes, alphabets and lengths are those in the rules of gitleaks (MIT, July 2026), with some more
services added. A token counts from about two thirds of its usual length.
"""

from typing import NamedTuple

_ALNUM = "A-Za-z0-9"
_UPPER = "A-Z0-9"
_HEX = "a-fA-F0-9"
_URL_SAFE = "A-Za-z0-9_-"
_DOTTED = "A-Za-z0-9_.=-"
_BASE64 = "A-Za-z0-9+/=_"


class Form(NamedTuple):
    prefixes: str
    """Separated by spaces."""
    alphabet: str
    """The inside of a character class."""
    shortest: int
    """Without the prefix."""
    kind: str = "key"


FORMS = {
    "1Password": Form("ops_eyJ", _BASE64, 100),
    "1Password account": Form("A3-", "A-Z0-9-", 34),
    "Adobe": Form("p8e-", _URL_SAFE, 22),
    "age": Form("AGE-SECRET-KEY-1", _UPPER, 40),
    "Alibaba": Form("LTAI", _ALNUM, 14),
    "Artifactory": Form("AKCp cmVmd", _ALNUM, 46),
    "Atlassian": Form("ATATT3", _DOTTED, 100),
    "AWS": Form("AKIA ASIA ABIA ACCA", _UPPER, 14),
    "AWS Bedrock": Form("ABSK bedrock-api-key-", _BASE64, 28),
    "Brevo": Form("xkeysib-", _URL_SAFE, 54),
    "Clojars": Form("CLOJARS_", _ALNUM, 40),
    "Databricks": Form("dapi", _HEX, 22),
    "DigitalOcean": Form("doo_v1_ dop_v1_ dor_v1_", _ALNUM, 40),
    "Docker": Form("dckr_pat_", _URL_SAFE, 18),
    "Doppler": Form("dp.pt. dp.st.", _DOTTED, 28),
    "Duffel": Form("duffel_test_ duffel_live_", _DOTTED, 28),
    "Dynatrace": Form("dt0c01.", _DOTTED, 60),
    "EasyPost": Form("EZAK EZTK", _ALNUM, 36),
    "Facebook": Form("EAAM EAAC", _ALNUM, 80),
    "Flutterwave": Form("FLWSECK_TEST- FLWSECK-", _URL_SAFE, 12),
    "Fly.io": Form("fo1_ fm1a_ fm1r_ fm2_", _BASE64 + "-", 30),
    "Frame.io": Form("fio-u-", _DOTTED, 42),
    "GitHub": Form("ghp_ gho_ ghu_ ghs_ ghr_", _ALNUM, 20, "github_token"),
    "GitHub, fine-grained": Form("github_pat_", _ALNUM + "_", 20, "github_token"),
    "GitLab": Form(
        "glpat- gldt- glrt- glptt- glcbt- glft- glffct- glimt- glagent- gloas- glsoat- GR1348941",
        _DOTTED,
        14,
    ),
    "Google": Form("AIza GOCSPX-", _URL_SAFE, 22),
    "Google OAuth": Form("ya29.", _DOTTED, 30),
    "Grafana": Form("glc_ glsa_ eyJrIjoi", _BASE64, 28),
    "Groq": Form("gsk_", _ALNUM, 30),
    "Heroku": Form("HRKU-", _URL_SAFE, 30),
    "Hugging Face": Form("hf_ api_org_", _ALNUM, 22),
    "Infracost": Form("ico-", _ALNUM, 24),
    "Linear": Form("lin_api_", _ALNUM, 26),
    "Notion": Form("ntn_", _ALNUM, 30),
    "npm": Form("npm_", _ALNUM, 24),
    "Octopus": Form("API-", _UPPER, 22),
    "OpenAI, Anthropic, DeepSeek, OpenRouter": Form("sk-", _URL_SAFE, 16),
    "OpenShift": Form("sha256~", _URL_SAFE, 28),
    "Perplexity": Form("pplx-", _ALNUM, 32),
    "PlanetScale": Form("pscale_tkn_ pscale_oauth_ pscale_pw_", _DOTTED, 22),
    "Postman": Form("PMAK-", _URL_SAFE, 40),
    "Prefect": Form("pnu_", _ALNUM, 24),
    "Pulumi": Form("pul-", _ALNUM, 26),
    "PyPI": Form("pypi-AgE", _URL_SAFE, 40),
    "ReadMe": Form("rdme_", _ALNUM, 46),
    "Replicate": Form("r8_", _ALNUM, 26),
    "RubyGems": Form("rubygems_", _ALNUM, 32),
    "Scalingo": Form("tk-us-", _URL_SAFE, 32),
    "SendGrid": Form("SG.", _DOTTED, 44),
    "Sentry": Form("sntrys_ sntryu_", _BASE64, 42),
    "SettleMint": Form("sm_aat_ sm_pat_ sm_sat_", _ALNUM, 12),
    "Shippo": Form("shippo_live_ shippo_test_", _ALNUM, 26),
    "Shopify": Form("shpat_ shpca_ shppa_ shpss_", _ALNUM, 22),
    "Slack": Form("xoxb- xoxp- xoxa- xoxr- xoxo- xoxs- xoxe- xapp-", _URL_SAFE, 10),
    "Slack webhook": Form(
        "hooks.slack.com/services/ hooks.slack.com/workflows/ hooks.slack.com/triggers/",
        _BASE64,
        30,
    ),
    "Sourcegraph": Form("sgp_", _ALNUM + "_", 28),
    "Square": Form("sq0atp- sq0csp-", _URL_SAFE, 16),
    "Stripe": Form("sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_ whsec_", _ALNUM, 10),
    "Supabase": Form("sbp_ sb_secret_", _URL_SAFE, 22),
    "Twilio": Form("SK", _HEX, 28),
    "Vault": Form("hvs. hvb.", _URL_SAFE, 20),
    "xAI": Form("xai-", _ALNUM + "_", 32),
}
