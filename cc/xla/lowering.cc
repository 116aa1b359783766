// Compiles every op to a custom call. The only file that includes the slow XlaOpKernel header.
#include <cstring>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cc/ops/kernel.h"
#include "cc/xla/bounds.h"
#include "cc/xla/custom_call.h"
#include "tensorflow/c/c_api.h"
#include "tensorflow/compiler/tf2xla/xla_op_kernel.h"
#include "tensorflow/compiler/tf2xla/xla_op_registry.h"
#include "tensorflow/core/lib/strings/proto_serialization.h"

namespace tf_ops {
namespace {

namespace tf = tensorflow;

// Base 64 keeps what users put in attrs out of the attribute syntax. The node's name is left
// out, so that XLA sees equal calls as equal.
std::string Encode(const tf::NodeDef& def) {
  tf::NodeDef node;
  node.set_op(def.op());
  for (const auto& [name, value] : def.attr()) {
    if (name[0] != '_') (*node.mutable_attr())[name] = value;
  }
  std::string bytes;
  tf::SerializeToStringDeterministic(node, &bytes);
  return absl::Base64Escape(bytes);
}

xla::Shape RowMajor(xla::PrimitiveType type, const Shape& shape) {
  return xla::ShapeUtil::MakeShapeWithDescendingLayout(type, shape);
}

// XLA fails on a dynamic size that is set right before the gradient of a slice takes it, so
// something must stand between them until the sizes are resolved. On a GPU, XLA simplifies a copy
// away before then. A barrier stays, but dynamic sizes pass through it only from release 2.22 on.
xla::XlaOp WithDynamicSize(xla::XlaOp output, xla::XlaOp size, int axis) {
  const xla::XlaOp sized = xla::SetDimensionSize(output, size, axis);
  return strverscmp(TF_Version(), "2.22") >= 0 ? xla::OptimizationBarrier(sized) : xla::Copy(sized);
}

// The parts of a custom call, collected input by input. custom_call.h describes them.
struct CustomCall {
  std::vector<BoundedInput> inputs;
  std::vector<xla::XlaOp> operands;
  std::vector<xla::Shape> operand_shapes;
  Ints sizes;
  bool is_dynamic = false;

  absl::Status AddDeviceInput(tf::XlaOpKernelContext* context, int i) {
    const absl::StatusOr<xla::Shape> shape = context->InputXlaShape(i);
    if (!shape.ok()) return shape.status();
    const Shape bounds(shape->dimensions().begin(), shape->dimensions().end());
    Shape known = bounds;
    xla::XlaOp operand = context->Input(i);
    for (size_t axis = 0; axis < bounds.size(); ++axis) {
      if (!shape->is_dynamic_dimension(axis)) continue;
      is_dynamic = true;
      known[axis] = kUnknown;
      operand = xla::RemoveDynamicDimension(operand, axis);
    }
    // Some stock ops compile to another type than they declare. The gradient of a half-type resize
    // comes as float32.
    const xla::PrimitiveType type = context->input_xla_type(i);
    if (shape->element_type() != type) operand = xla::ConvertElementType(operand, type);
    inputs.push_back({{known}, {bounds}, {bounds}});
    operands.push_back(operand);
    operand_shapes.push_back(RowMajor(type, bounds));
    return absl::OkStatus();
  }

  absl::Status AddHostInput(tf::XlaOpKernelContext* context, int i) {
    const absl::StatusOr<xla::Shape> xla_shape = context->InputXlaShape(i);
    if (!xla_shape.ok()) return xla_shape.status();
    const Shape shape(xla_shape->dimensions().begin(), xla_shape->dimensions().end());
    Ints upper, lower;
    xla::Literal varies;
    const absl::Status constant = context->ConstantInputReshapedToIntVector(i, &upper);
    if (!constant.ok()) {
      using Mode = xla::ValueInferenceMode;
      if (!context->ResolveInputDynamismReshaped(i, {Elements(shape)}, &varies).ok() ||
          !context->ConstantInputReshapedToIntVector(i, &upper, Mode::kUpperBound).ok()) {
        return constant;
      }
      // Without a lower bound, `lower` stays empty.
      context->ConstantInputReshapedToIntVector(i, &lower, Mode::kLowerBound).IgnoreError();
      is_dynamic = true;
    }
    if (lower.empty()) lower = upper;
    BoundedInput& input = inputs.emplace_back(BoundedInput{{shape}, {shape}, {shape}});
    for (size_t k = 0; k < upper.size(); ++k) {
      const bool known = constant.ok() || !varies.data<bool>()[k];
      input.known.values.push_back(known ? std::optional(upper[k]) : std::nullopt);
      input.upper.values.push_back(upper[k]);
      input.lower.values.push_back(lower[k]);
    }
    sizes.push_back(shape.size());
    sizes.insert(sizes.end(), shape.begin(), shape.end());
    sizes.insert(sizes.end(), upper.begin(), upper.end());
    return absl::OkStatus();
  }

  void AddTrueSizes(tf::XlaOpKernelContext* context, const Op& op) {
    std::vector<xla::XlaOp> parts;
    Index count = 0;
    const auto add = [&](xla::XlaOp values, Index length) {
      parts.push_back(xla::Reshape(xla::ConvertElementType(values, xla::S64), {length}));
      count += length;
    };
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (op.OnHost(i)) {
        add(context->Input(i), inputs[i].upper.values.size());
        continue;
      }
      for (size_t axis = 0; axis < inputs[i].upper.shape->size(); ++axis) {
        add(xla::GetDimensionSize(context->Input(i), axis), 1);
      }
    }
    operands.push_back(xla::ConcatInDim(context->builder(), parts, 0));
    operand_shapes.push_back(RowMajor(xla::S64, {count}));
  }

  std::vector<xla::XlaOp> Emit(xla::XlaBuilder* builder, const tf::NodeDef& node,
                               const std::vector<xla::Shape>& result_shapes) const {
    const std::string attributes =
        absl::StrCat("{node = \"", Encode(node), "\", sizes = array<i64", sizes.empty() ? "" : ": ",
                     absl::StrJoin(sizes, ", "), ">}");
    const bool single = result_shapes.size() == 1;
    const xla::XlaOp call = xla::CustomCallWithLayout(
        builder, is_dynamic ? kDynamicCustomCall : kCustomCall, operands,
        single ? result_shapes[0] : xla::ShapeUtil::MakeTupleShape(result_shapes), operand_shapes,
        attributes, /*has_side_effect=*/false, /*output_operand_aliasing=*/{}, /*literal=*/nullptr,
        xla::SCHEDULE_NONE, xla::API_VERSION_TYPED_FFI);
    std::vector<xla::XlaOp> results;
    for (size_t i = 0; i < result_shapes.size(); ++i) {
      results.push_back(single ? call : xla::GetTupleElement(call, i));
    }
    return results;
  }
};

class Lowering : public tf::XlaOpKernel {
 public:
  explicit Lowering(tf::OpKernelConstruction* context)
      : XlaOpKernel(context), op_(FindOp(type_string())) {}

  void Compile(tf::XlaOpKernelContext* context) override {
    // TensorFlow sets the metadata anew for each op.
    xla::OpMetadata metadata = context->builder()->SwapOpMetadata({});
    metadata.set_op_type(ProfiledType(op_));
    context->builder()->SetOpMetadata(metadata);

    CustomCall call;
    for (int i = 0; i < num_inputs(); ++i) {
      OP_REQUIRES_OK(
          context, op_.OnHost(i) ? call.AddHostInput(context, i) : call.AddDeviceInput(context, i));
    }
    std::vector<BoundedShape> outputs;
    OP_REQUIRES_OK(context, BoundOutputs(op_, AttrsOf(def()), call.inputs, outputs));
    std::vector<xla::Shape> result_shapes;
    Index output_axes = 0;
    for (int i = 0; i < num_outputs(); ++i) {
      result_shapes.push_back(RowMajor(context->output_xla_type(i), outputs[i].bounds));
      output_axes += outputs[i].bounds.size();
    }
    if (call.is_dynamic) {
      call.AddTrueSizes(context, op_);
      result_shapes.push_back(RowMajor(xla::S32, {output_axes}));
    }

    const std::vector<xla::XlaOp> results = call.Emit(context->builder(), def(), result_shapes);
    Index at = 0;
    for (int i = 0; i < num_outputs(); ++i) {
      xla::XlaOp output = results[i];
      for (size_t axis = 0; axis < outputs[i].bounds.size(); ++axis, ++at) {
        if (!outputs[i].is_dynamic[axis]) continue;
        const xla::XlaOp size = xla::Reshape(xla::Slice(results.back(), {at}, {at + 1}, {1}), {});
        output = WithDynamicSize(output, size, axis);
      }
      context->SetOutput(i, output);
    }
  }

 private:
  const Op& op_;
};

tf::OpKernel* MakeLowering(tf::OpKernelConstruction* context) { return new Lowering(context); }

const bool registered = [] {
  for (const Op& op : AllOps()) {
    // XLA's registry says which inputs are compile-time constants. It turns its entries into
    // kernels only once, when the first function is compiled, which may be before this library
    // loads; so the kernels are also registered directly, and with priority.
    auto entry = tf::XlaOpRegistrationBuilder::Name(op.FullName());
    for (int i : op.host_inputs) entry.CompileTimeConstantInput(op.InputName(i));
    tf::XlaOpRegistrar(entry.Build(MakeLowering));
    for (const char* device : {tf::DEVICE_CPU_XLA_JIT, tf::DEVICE_GPU_XLA_JIT}) {
      tf::kernel_factory::OpKernelRegistrar(
          tf::KernelDefBuilder(op.FullName().c_str()).Device(device).Priority(1).Build(),
          "tf_ops::Lowering", MakeLowering);
    }
  }
  return true;
}();

}  // namespace
}  // namespace tf_ops
