import { defineConfig } from "vite";

export default defineConfig({
  // Relative addresses let one build run under any path prefix.
  base: "./",
  build: {
    outDir: "../portal/static/app",
    emptyOutDir: true,
    manifest: "manifest.json",
    chunkSizeWarningLimit: 1500,
    rollupOptions: {
      input: "src/main.tsx",
      onwarn(warning, warn) {
        // Libraries mark their modules "use client" for server rendering, which is not done here.
        if (warning.code !== "MODULE_LEVEL_DIRECTIVE") warn(warning);
      },
    },
  },
});
