"""The page's style sheet."""

STYLE = """
body { font: 14px/1.45 system-ui, sans-serif; color: #1c2430; background: #fff;
  max-width: 1150px; margin: 24px auto; padding: 0 20px }
h1 { font-size: 22px; overflow-wrap: anywhere } h3 { font-size: 14px }
h2 { font-size: 17px; margin: 32px 0 6px; border-bottom: 1px solid #d5dae1 }
code, .grid { font: 12px/1.45 ui-monospace, monospace } code { overflow-wrap: anywhere }
.note, th { color: #5b6675; font-weight: 400 }
.boxes { display: flex; flex-wrap: wrap; gap: 12px; align-items: flex-start }
.box { border: 1px solid #d5dae1; border-radius: 6px; padding: 10px 14px; max-width: 100%;
  box-sizing: border-box; overflow-x: auto }
.box b { display: block; font-size: 20px }
.box details { width: 0; min-width: 100% }
.list { border-collapse: collapse; width: 100% }
.list th { text-align: left } .list th, .list td { padding: 3px 8px; vertical-align: top }
.list .line td { border-top: 1px solid #d5dae1; padding-top: 6px; font-weight: 600 }
.list .figure { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
.list .op { padding-left: 22px; white-space: nowrap }
.list .change { width: 42% } .list .share { width: 14% } .list .layout { white-space: nowrap }
.ruled td { border-top: 1px solid #e8ebef } .name { color: #1d4e94 }
.source { font-weight: 400; background: #f1f3f6; padding: 1px 5px; border-radius: 3px }
summary { cursor: pointer; margin: 6px 0 }
.bar { background: #3b74c4; height: 11px; margin-top: 4px; min-width: 1px }
.chart { display: grid; grid-template-columns: auto 1fr; gap: 2px 8px; margin-bottom: 10px }
.ticks { display: flex; justify-content: space-between }
.ticks.up { flex-direction: column-reverse; text-align: right; margin: -.7em 0 }
.chart svg { width: 100%; height: 200px; border: solid #8792a2; border-width: 0 0 1px 1px }
svg rect { fill: #8fb3e6; shape-rendering: crispEdges } svg rect:hover { fill: #1d4e94 }
svg .peak { fill: #c4452f } svg .boundary { fill: #1c2430; opacity: .3; pointer-events: none }
.grid { border-spacing: 2px; margin-top: 4px; text-align: center; white-space: nowrap }
.grid td { padding: 3px 6px; border-radius: 3px } .grid small { display: block; opacity: .7 }
.lane { position: relative; height: 24px; background: #f6f7f9; color: #fff; --ink: #3b74c4 }
.lane.communication { --ink: #d9822b }
.lane div { position: absolute; height: 100%; min-width: 1px; background: var(--ink);
  box-sizing: border-box; overflow: hidden; text-align: center; font: 700 14px/24px sans-serif }
.lane .kernel, .lane .collective, .lane .region { border-left: 1px solid #fff6 }
.lane .run { opacity: .55 } .lane div:hover { filter: brightness(.7) }
.lane .region { color: #1c2430;
  background: repeating-linear-gradient(135deg, #fffb 0 5px, #fff8 5px 10px), var(--ink) }
.plot { width: 100%; max-width: 900px; font-size: 12px } .plot text { fill: #5b6675 }
.plot line { stroke: #e8ebef } .plot .limit { stroke: #c4452f; stroke-dasharray: 6 4 }
.plot circle { fill: #fff; fill-opacity: .6; stroke: #3b74c4; stroke-width: 1.5; color: #3b74c4 }
.plot .over { stroke: #c4452f; color: #c4452f } .plot .final { fill: currentColor; fill-opacity: 1 }
.plot .rank { fill: #fff; font-weight: 700; pointer-events: none }
"""
