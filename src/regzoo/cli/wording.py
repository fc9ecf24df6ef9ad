"""The library's remedies, which are written in Python, as they are typed in a shell."""

import re

from regzoo.zoo import PRESETS

_KEYWORDS = (
    "censored|chains|cluster|components|covariance|degree|dispersion|draws|expected|intercept_prior|likelihood|link|"
    "method|missing|nu|offset|order|penalty|precision|prior|sampling_weights|scale|sigma|sigma_prior|stderr|success|"
    "trials|weights|zero|zero_prior"
)
_ANSWERS = {"sample": "the draws", "map_estimate": "the MAP", "mle": "the MLE"}
_BESIDE_THE_POINT = " Use sample() for the posterior, or map_estimate() for its mode."

_PYTHON = re.compile(
    # Quoted text and the arguments of a call are matched first, so that they are left as they are.
    rf"""(?<!\w)'[^']*'|"[^"]*"|\w\((?:[^()]|\([^()]*\))+\)"""
    rf"|\b(?P<keyword>{_KEYWORDS})=(?:'(?P<word>\w+)'|(?P<call>\w+\([^()]*\))|(?P<number>-?\d)"
    r"|(?P<list>\[\.\.\.\]))?"
    r"|\b(?P<switch>overwrite|new_levels|reml)=True|\b(?P<negated>effects)=False"
    rf"|\b(?P<function>{'|'.join([*PRESETS, *_ANSWERS])})\(\)"
)


def flag(name: str) -> str:
    """The option that stands for a keyword."""
    return "--" + name.replace("_", "-")


def model_flag(preset: str) -> str:
    """The option that chooses a preset."""
    return "--model " + preset.replace("_", "-")


def in_flags(message: str) -> str:
    """Turn `missing='drop'` into `--missing drop`, and `ridge()` into `--model ridge`."""

    def reworded(found: re.Match[str]) -> str:
        if function := found["function"]:
            return _ANSWERS.get(function) or model_flag(function)
        if switch := found["switch"]:
            return flag(switch)
        if negated := found["negated"]:
            return flag(f"no_{negated}")
        if not found["keyword"]:
            return found[0]
        if found["list"]:
            return f"{flag(found['keyword'])} A,B,..."
        value = f'"{found["call"]}"' if found["call"] else found["word"] or found["number"] or ""
        # A formula in quotes is left where it stands, and needs a space before it.
        if found.string.startswith("'", found.end()) and not value:
            return f"{flag(found['keyword'])} "
        return f"{flag(found['keyword'])} {value}".rstrip()

    return _PYTHON.sub(reworded, message.replace(_BESIDE_THE_POINT, ""))
