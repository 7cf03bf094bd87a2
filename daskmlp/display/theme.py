"""The look of the HTML views, on light and dark pages."""

TRAINING, VALIDATION = "#2b72c9", "#d9691c"

_LIGHT = f"--dm-training:{TRAINING};--dm-validation:{VALIDATION}"
_DARK = "--dm-training:#6cb0ff;--dm-validation:#ffa557"

# Text takes the page's colour and greys are translucent, so only the accents need a theme. An
# editor's own theme outranks the system's.
STYLE = f"""<style>
.daskmlp{{{_LIGHT};--dm-line:rgba(128,128,128,.3);box-sizing:border-box;max-width:660px;
margin:4px 0;padding:12px 16px;border:1px solid var(--dm-line);border-radius:8px;
font:13px/1.5 system-ui,sans-serif;font-variant-numeric:tabular-nums}}
@media (prefers-color-scheme:dark){{.daskmlp{{{_DARK}}}}}
[data-jp-theme-light=true] .daskmlp,.vscode-light .daskmlp{{{_LIGHT}}}
[data-jp-theme-light=false] .daskmlp,.vscode-dark .daskmlp,
.vscode-high-contrast:not(.vscode-high-contrast-light) .daskmlp{{{_DARK}}}
.daskmlp .dm-row{{display:flex;flex-wrap:wrap;justify-content:space-between;gap:0 16px}}
.daskmlp .dm-soft{{opacity:.75}}
.daskmlp .dm-row a:any-link{{color:var(--dm-training)}}
.daskmlp .dm-bar{{height:6px;margin:6px 0 8px;border-radius:3px;background:var(--dm-line)}}
.daskmlp .dm-bar div{{height:100%;border-radius:3px;background:var(--dm-training)}}
.daskmlp .dm-bar .dm-waiting{{opacity:.6;animation:dm-march 1s linear infinite;
background:linear-gradient(90deg,var(--dm-training) 50%,transparent 0) 0 0/24px}}
@keyframes dm-march{{to{{background-position:24px 0}}}}
@media (prefers-reduced-motion){{.daskmlp .dm-bar .dm-waiting{{animation:none}}}}
.daskmlp .dm-stages{{display:flex;flex-wrap:wrap;align-items:center;gap:8px 0;margin:10px 0}}
.daskmlp .dm-stages>div{{display:flex;align-items:center}}
.daskmlp .dm-stages>div+div:before{{content:"→";margin:0 6px;opacity:.6}}
.daskmlp .dm-stage{{min-width:52px;padding:6px 10px;border-radius:6px;text-align:center;
background:rgba(128,128,128,.12);line-height:1.3}}
.daskmlp .dm-stage b{{display:block;font-size:17px;color:var(--dm-training)}}
.daskmlp .dm-stage small{{display:block;font-size:11px;opacity:.75}}
.daskmlp details{{padding:4px 0;border-top:1px solid var(--dm-line)}}
.daskmlp summary{{cursor:pointer}}
.daskmlp .dm-table{{display:grid;gap:2px 20px;max-height:280px;margin:6px 14px;overflow:auto}}
.daskmlp .dm-table>*{{overflow-wrap:anywhere;white-space:pre-wrap}}
.daskmlp svg{{display:block;width:100%;height:auto;margin:4px 0;stroke-linejoin:round;
overflow:visible}}
.daskmlp svg text{{fill:currentColor;font-size:11px;opacity:.75}}
</style>"""


def card(*parts: str) -> str:
    """Frame some HTML. MathJax is told to keep out, or it would typeset a name like ``$a$``."""
    return f'{STYLE}<div class="daskmlp tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
