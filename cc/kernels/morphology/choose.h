// Which kernel computes a flat dilation or erosion, and on what tiles.
#pragma once

#include <optional>

#include "cc/kernels/morphology/morphology.h"
#include "cc/kernels/morphology/tile_program.h"
#include "cc/kernels/window/gpu_lines.h"
#include "cc/kernels/window/gpu_stencil.h"

namespace tf_ops {

// How elements become order-preserving keys.
struct MorphologyKeys {
  DType type;
  bool with_position;
  Index position_bound;  // What the keys must have room for; see NeedsWideKeys.

  bool wide() const;
  // The temporaries between two passes.
  PassTypes between() const;
};

// The size of the strip that one CPU task streams down.
struct StripShape {
  Index channels, width, height;
};

struct CpuMorphologyPass {
  FlatWindow window;  // A pass along the depth alone has its planes as rows of one pixel.
  StripShape strip;
};

struct CpuMorphologyChoice {
  MorphologyKeys keys;
  std::vector<AxisSet> axes;  // Of each pass.
  std::vector<CpuMorphologyPass> passes;
};

CpuMorphologyChoice Choose(const FlatWindow& window, DType type, std::optional<DType> indices,
                           const CpuInfo& cpu);

struct LinePass {
  LineTiling tiling;
  LineIndices indices;
};

enum class GpuMorphology { kStencil, kLines, kTilesByAxis, kTiles };

struct GpuMorphologyChoice {
  GpuMorphology variant;
  GpuNeeds needs;
  MorphologyKeys keys;
  StencilTiling stencil;
  std::vector<AxisSet> axes;  // Of each pass, which has an entry in one of the next two.
  std::vector<LinePass> lines;
  std::vector<TileShape> tiles;
};

GpuMorphologyChoice Choose(const FlatWindow& window, DType type, std::optional<DType> indices,
                           const GpuInfo& gpu);

}  // namespace tf_ops
