def stage(name, *after, **fields):
    return {"name": name, "detail": f"Do {name}.", "dependsOn": list(after), **fields}


def plan(*stages, pattern="prompt-chaining", **fields):
    return {
        "pattern": pattern,
        "analysis": "The shop needs work.",
        "stages": [{"name": one} if isinstance(one, str) else one for one in stages],
        "successCriteria": ["It works", "It is tested"],
        **fields,
    }
