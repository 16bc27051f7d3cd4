def test_the_report_has_the_findings_as_text_and_a_call_graph(gateway, sample):
    program = sample(flags=["-Og"], strip=True)
    hostile = "a | b <script> ![x](http://beacon.example) ```"
    edits = [
        {"op": "rename", "at": program.at("run_command"), "name": "spawn_shell"},
        {"op": "comment", "at": "spawn_shell", "text": hostile},
    ]
    gateway.text("native__annotate", binary=program.binary, edits=edits)
    path = gateway.json("native__export", binary=program.binary, format="report")["path"]
    report = (gateway.workspace / path).read_text()
    assert "## Triage" in report and "gate.php" in report
    assert r"| spawn_shell | comment | a \| b \<script\> !\[x\](http://beacon.example) \`\`\` |" in report
    assert (
        f"n{program.at('phone_home')[2:]} --> n{program.at('run_command')[2:]}"
        in report.split("```mermaid")[1]
    )
    assert "already exists" in gateway.error("native__export", binary=program.binary, format="report")
