//! `GET /v1/invoices/{id}/qr/{image}`

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::CONTENT_TYPE;

use super::Shared;
use super::params::Id;
use crate::access::Caller;
use crate::codes::{ImageFormat, NO_CODES, QrCode};
use crate::problem::Problem;

/// Fetch a QR code with its label
#[utoipa::path(
    get, path = "/v1/invoices/{id}/qr/{image}", tag = "Invoices", operation_id = "read_invoice_qr",
    params(
        ("id" = String, Path),
        ("image" = String, Path,
            description = "invoice.svg or invoice.png for code I; certificate.svg or certificate.png for code II"),
    ),
    responses(
        (status = 200, description = "The image", content((String = "image/svg+xml"), ("image/png"))),
        (status = 409, description = "The invoice has no such code",
            body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(crate) async fn image(
    service: Shared,
    key: Caller,
    Id((id, name)): Id<(String, String)>,
) -> Result<Response, Problem> {
    let invoice = service.invoice(&key, &id).await?;
    let wanted = name.split_once('.').and_then(|(code, format)| Option::zip(code.parse().ok(), format.parse().ok()));
    let (code, format): (QrCode, ImageFormat) =
        wanted.ok_or_else(|| Problem::not_found("the images are invoice and certificate, each as .svg and .png"))?;
    let lack = if code == QrCode::Invoice { NO_CODES } else { "only an invoice that is issued offline has code II" };
    let image = code.image(&invoice, format).ok_or_else(|| Problem::new(StatusCode::CONFLICT, "no_qr_code", lack))?;
    let media_type = match format {
        ImageFormat::Svg => "image/svg+xml",
        ImageFormat::Png => "image/png",
    };
    Ok(([(CONTENT_TYPE, media_type)], image).into_response())
}
