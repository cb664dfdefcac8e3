import { createTheme } from "@mantine/core";

export const theme = createTheme({
  fontFamily: 'Inter, system-ui, -apple-system, "Segoe UI", sans-serif',
  fontFamilyMonospace:
    'ui-monospace, "SF Mono", "Cascadia Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace',
  primaryColor: "indigo",
  primaryShade: 7,
  defaultRadius: 5,
  respectReducedMotion: true,
  colors: {
    dark: [
      "#d9dde5",
      "#b4bac6",
      "#939bab",
      "#697181",
      "#363c49",
      "#2b303b",
      "#1e222b",
      "#14171d",
      "#101318",
      "#0b0d11",
    ],
  },
  components: {
    Button: { defaultProps: { size: "xs", fw: 500 } },
    Modal: { defaultProps: { centered: true, closeButtonProps: { "aria-label": "Close" } } },
    Menu: { defaultProps: { shadow: "md" } },
    Tooltip: {
      defaultProps: { openDelay: 400, fz: "xs", events: { hover: true, focus: true, touch: false } },
    },
  },
});
